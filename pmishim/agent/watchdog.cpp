#include "pmishim/agent/watchdog.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>

#include "base/record.hpp"

namespace mpicheck::agent {
namespace {

using namespace exchange;
using namespace std::chrono_literals;

// Lets ranks that all fail at once end by themselves, with their own messages and codes.
constexpr Duration grace = 400ms;
constexpr size_t most_names = 8;

std::string how_it_ended(int status) {
  if (status < 0) return "ended before its program started";
  if (WIFSIGNALED(status)) {
    return fmt::format("was killed by signal {} ({})", WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
  }
  return fmt::format("exited with code {}", WEXITSTATUS(status));
}

int exit_code_for(int status) {
  if (status <= 0) return 1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

Watchdog::Watchdog(Loop& loop, Team& team, Ranks& ranks, const Settings& settings)
    : team_(team),
      ranks_(ranks),
      step_(*ranks.step()),
      settings_(settings),
      grace_(loop, [this] { give_up(); }),
      stall_(loop, [this] { report_stall(); }),
      roll_call_(loop, [this] { name_the_missing(); }),
      silent_root_(loop, [this] {
        say_waiting(fmt::format("node {}, which does not answer", team_.name_of(0)));
      }) {
  team.on_departure = [this](const Departure& departure) { return note(departure); };
  team.on_roll_call = [this](const RollCall& call) { answer(call); };
}

void Watchdog::rank_ended(const Rank& rank) {
  const bool crashed = rank.wait_status != 0 && (rank.wire.open || rank.pmix.open);
  // A rank that never started has not even left the roster's round.
  const uint32_t fences = std::max(team_.gather().rounds_done(), 1U);
  team_.announce(Departure{rank.number,
                           step_.node_name,
                           rank.wait_status,
                           {{fences, rank.wire.begun, rank.pmix.done(), crashed ? 0U : 1U}}});
}

bool Watchdog::note(const Departure& departure) {
  bool is_news = false;
  for (size_t measure = 0; measure < laggards_.size(); ++measure) {
    auto& laggard = laggards_[measure];
    if (laggard && laggard->progress.counts[measure] <= departure.progress.counts[measure]) {
      continue;
    }
    laggard = departure;
    is_news = true;
  }
  if (is_news && obstacle()) grace_.start_in(grace);
  return is_news;
}

// libpmix keeps its local barrier to itself, so a PMIx rank counts as waiting from init to
// finalize.
Progress Watchdog::needed() const {
  Progress needed;
  const auto need = [&](Progress::Measure measure, uint32_t count) {
    needed.counts.at(measure) = std::max(needed.counts.at(measure), count);
  };
  for (const Rank& rank : ranks_.all()) {
    if (rank.state != Rank::State::Running) continue;
    if (rank.in_fence || (rank.pmix.open && team_.gather().waiting())) {
      need(Progress::Fences, team_.gather().rounds_done() + 1);
    }
    if (rank.wire.open) need(Progress::WireSessionsBegun, rank.wire.begun);
    if (rank.pmix.open) need(Progress::PmixSessionsDone, rank.pmix.begun);
    if (rank.wire.open || rank.pmix.open) need(Progress::Intact, 1);
  }
  return needed;
}

const Departure* Watchdog::obstacle() const {
  if (!laggards_[0]) return nullptr;
  const Progress wanted = needed();
  // A crash first: it is the likeliest cause of the rest.
  for (size_t measure = laggards_.size(); measure-- > 0;) {
    const auto& laggard = laggards_[measure];
    if (laggard && laggard->progress.counts[measure] < wanted.counts[measure]) return &*laggard;
  }
  return nullptr;
}

void Watchdog::wait_begun() {
  stall_.start_in(settings_.notice_after());
  if (obstacle()) grace_.start_in(grace);
}

void Watchdog::give_up() {
  const Departure* gone = obstacle();
  if (!gone) return;
  std::string text =
      fatal_message(fmt::format("rank {} on node {} {} while other ranks wait for it", gone->rank,
                                gone->node_name, how_it_ended(gone->wait_status)),
                    "rank-ended");
  if (gone->wait_status == 0) {
    text += "  Every task must start and finish MPI. If only some should, use --mpi-check=off.\n";
  }
  team_.fail(exit_code_for(gone->wait_status), text);
}

void Watchdog::report_stall() {
  if (called_in_round_ == team_.gather().rounds_done()) return;
  // Sending also starts the link's clock, which is what gives up on an unreachable node.
  team_.post(0, Subject::Stalled, 0, encode(needed()));
  if (step_.node == 1) silent_root_.start_in(3s);
}

void Watchdog::receive(const Letter& letter) {
  if (letter.returned) return silent_root_.stop();
  if (letter.subject == Subject::Stalled) call_roll(decode<Progress>(letter.bytes));
  if (letter.subject == Subject::Present) {
    answers_[letter.from] = decode<std::vector<int>>(letter.bytes);
  }
}

void Watchdog::call_roll(const Progress& needed) {
  if (called_in_round_ == team_.gather().rounds_done()) return;
  answers_.clear();
  roll_call_.start_in(1s);
  team_.announce(RollCall{needed});
}

void Watchdog::answer(const RollCall& call) {
  const auto& needed = call.needed.counts;
  called_in_round_ = team_.gather().rounds_done();
  silent_root_.stop();
  std::vector<int> unstarted;
  std::vector<int> outside_fence;
  for (const Rank& rank : ranks_.all()) {
    if (rank.wire.begun < needed[Progress::WireSessionsBegun] ||
        rank.pmix.begun < needed[Progress::PmixSessionsDone]) {
      unstarted.push_back(rank.number);
    }
    if (needed[Progress::Fences] > team_.gather().rounds_done() && !team_.gather().waiting() &&
        !rank.in_fence) {
      outside_fence.push_back(rank.number);
    }
  }
  team_.post(0, Subject::Present, 0, encode(unstarted.empty() ? outside_fence : unstarted));
}

void Watchdog::name_the_missing() {
  if (called_in_round_ != team_.gather().rounds_done()) return;
  Words missing;
  for (int node = 0; node < step_.layout.nodes(); ++node) {
    const auto answer = answers_.find(node);
    if (answer == answers_.end()) {
      missing.push_back(fmt::format("node {}, which does not answer", team_.name_of(node)));
    } else if (!answer->second.empty()) {
      missing.push_back(ranks_on_node(answer->second, team_.name_of(node)));
    }
  }
  if (missing.size() > most_names) {
    missing[most_names] = fmt::format("{} more nodes", missing.size() - most_names);
    missing.resize(most_names + 1);
  }
  if (!missing.empty()) say_waiting(join(missing, "; "));
}

void Watchdog::say_waiting(const std::string& for_whom) {
  ranks_.say(waiting_message(settings_, for_whom));
}

}  // namespace mpicheck::agent
