#include "pmishim/agent/ranks.hpp"

#include <unistd.h>

#include <csignal>

#include "base/record.hpp"

namespace mpicheck::agent {

using State = Rank::State;

Ranks::Ranks(Loop& loop, Fd listener, Fd ledger)
    : loop_(loop),
      listener_(loop, std::move(listener), [this](Fd socket) { admit(std::move(socket)); }),
      ledger_(std::move(ledger)),
      ledger_timer_(loop, [this] { read_ledger(); }) {}

void Ranks::admit(Fd socket) {
  Channel& channel = channels_.emplace_back(loop_, std::move(socket));
  const auto rank = std::make_shared<Rank*>(nullptr);
  channel.on_input = [this, &channel, rank](char* bytes, size_t size) {
    const size_t length = whole_frame({bytes, size}, launch::frame_limit);
    if (length == 0) return length;
    const auto request = unframe<launch::Request>({bytes, size}, length);
    if (*rank) {
      end(**rank, std::get<launch::Ended>(request).wait_status);
    } else {
      ask(channel, std::get<launch::Ask>(request), *rank);
    }
    on_change();
    return length;
  };
  channel.on_end = [this, &channel, rank](int /*error*/) {
    if (*rank) {
      end(**rank, SIGKILL);
      (*rank)->state = State::Gone;
      (*rank)->link = nullptr;
    }
    // A launcher that was told to end waits for this. The last one waits for our exit instead.
    if (!*rank || any_linked() || count(State::Absent) > 0) channel.close();
    on_change();
  };
  channel.read_now();
}

void Ranks::ask(Channel& channel, const launch::Ask& ask, Rank*& rank) {
  const auto step = Step::from(ask.env);
  if (!step || ask.command.empty()) throw MalformedRecord();
  if (!step_) {
    step_ = step;
    ranks_.resize(step->local_ranks.size());
    for (size_t index = 0; index < ranks_.size(); ++index) {
      ranks_[index].number = step->local_ranks[index];
    }
    read_ledger();
  }
  Rank* caller = find(step->rank);
  if (!caller || caller->state != State::Absent) return channel.close();
  rank = caller;
  rank->state = State::Asking;
  rank->link = &channel;
  rank->pmi_socket = channel.take_passed();
  rank->app = ask.ticket.app;
  // The name is then free for the next `mpi-check run` of a script.
  if (count(State::Absent) == 0) listener_.close();
  on_ask(*rank, ask);
}

void Ranks::end(Rank& rank, int wait_status) {
  if (rank.state == State::Ended || rank.state == State::Gone) return;
  rank.state = State::Ended;
  rank.wait_status = wait_status;
  on_end(rank);
}

// A task that dies in its prolog never calls, and would be waited for without end.
void Ranks::read_ledger() {
  std::string ended(ranks_.size(), '\0');
  std::ignore = pread(ledger_.get(), ended.data(), ended.size(), 0);
  for (size_t index = 0; index < ranks_.size(); ++index) {
    if (ended[index] == '\0' || ranks_[index].state != State::Absent) continue;
    end(ranks_[index], -1);
    ranks_[index].state = State::Gone;
    on_change();
  }
  if (count(State::Absent) > 0) ledger_timer_.start_in(Duration(100));
}

Rank* Ranks::find(int number) {
  const auto found = std::find_if(ranks_.begin(), ranks_.end(),
                                  [&](const Rank& rank) { return rank.number == number; });
  return found == ranks_.end() ? nullptr : &*found;
}

size_t Ranks::count(State state) const {
  return std::count_if(ranks_.begin(), ranks_.end(),
                       [&](const Rank& rank) { return rank.state == state; });
}

bool Ranks::any_linked() const {
  return any(ranks_, [](const Rank& rank) { return rank.link != nullptr; });
}

void Ranks::reply(Rank& rank, const launch::Reply& reply) {
  if (rank.link) rank.link->send(frame(reply));
}

bool Ranks::say(const std::string& text) {
  for (Rank& rank : ranks_) {
    if (!rank.link || rank.state == State::Gone) continue;
    if (!text.empty()) reply(rank, launch::Say{text});
    return true;
  }
  return false;
}

}  // namespace mpicheck::agent
