// A node's link to the hub, and what it does when it needs the hub and cannot reach it.
#include "pmishim/rules/node/node.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Node::connected() {
  dialer_.connected();
  link_.connect([this](const Frame& frame) { port_.transmit(frame); });
  advance();
}

void Node::welcomed(uint64_t hubs_position) {
  link_.expect_from(hubs_position);
  dialer_.welcomed();
  advance();
}

void Node::receive(std::string_view frame) {
  const auto message = link_.receive<Down>(frame);
  if (!message || phase_ >= Phase::Leaving) return;
  std::visit([this](const auto& content) { this->handle(content); }, *message);
}

void Node::disconnected(Dialer::Break how) {
  link_.disconnect();
  if (dialer_.broke(how) && phase_ != Phase::Gone) port_.dial();
}

bool Node::needs_hub(const Wait& wait) const {
  // The ranks in a fence may be waiting for a neighbour that waits for a reply.
  if (wait.what == Wait::For::Roster || requests_.awaited()) return true;
  if (wait.what == Wait::For::Fence && wait.late.empty()) return true;
  // Only the hub ends a wait for a neighbour that has gone, or that speaks the other protocol.
  const bool two_flavors = wait.at_start() && std::min(wait.wire_rank, wait.pmix_rank) >= 0 &&
                           wait.wire_rank != wait.pmix_rank;
  return two_flavors || any(wait.late, [this](int rank) { return sessions_.has_gone(rank); });
}

void Node::count_time_without_hub(const std::optional<Wait>& wait) {
  const bool refuses = phase_ == Phase::Active && admission_.vote().need == Need::Refusal;
  const bool waits_for_hub = wait && needs_hub(*wait);
  const bool aborts = phase_ == Phase::Active && abort_sent_;
  if (dialer_.state() == Dialer::State::Welcomed || !(refuses || waits_for_hub || aborts)) {
    without_hub_ = 0;
    return;
  }
  const Settings& settings = setup_.join.settings;
  const int node = setup_.step.node;
  ++without_hub_;
  if (may_be_shell_ && !call_sent_ && !roster_ && !refuses) {
    if (node == 0 && without_hub_ >= delay::long_agreement) handle(Alone{});
    if (node == 0) return;
  }
  if (node == 0 && !dialer_.ever_welcomed() && without_hub_ == settings.notice_after()) {
    port_.say(wording::waiting_for_hub(settings));
  }
  delay::Ticks limit = settings.timeout() + delay::hub_first;
  if (refuses) {
    const bool may_yet_answer = link_.connected() || setup_.reach == Reach::Meeting;
    const bool hub_may_speak = setup_.reach != Reach::None && !setup_.one_node();
    limit = hub_may_speak ? delay::lone_refusal : delay::grace;
    if (may_yet_answer) limit = delay::long_agreement;
  }
  if (dialer_.hub_is_gone()) limit = delay::grace;
  // The first to speak has Slurm kill the step, which silences the rest.
  if (without_hub_ >= limit + (node == 0 ? 0 : delay::first_node_first + node % 8)) {
    give_up_on_hub();
  }
}

// Nothing that such a process does may end the step, so its call fails instead.
void Node::count_lone_wait() {
  const bool waits = alone_ && requests_.awaited() && dialer_.state() != Dialer::State::Welcomed;
  lone_wait_ = waits ? lone_wait_ + 1 : 0;
  if (lone_wait_ >= setup_.join.settings.timeout()) requests_.fail_all_to(-1);
}

void Node::give_up_on_hub() {
  const Vote& vote = admission_.vote();
  const std::string& name = setup_.step.node_name;
  Reason reason = Reason::Hopeless;
  if (vote.need == Need::Refusal) {
    reason = Reason::Refusal;
    for (const Message& message : vote.refusal) port_.say(message);
    port_.named_to_log();
  } else if (abort_sent_) {
    reason = Reason::Abort;
    port_.say(wording::aborted(*abort_sent_, name));
  } else {
    port_.say(dialer_.hub_is_gone() ? wording::hub_is_gone(name, setup_.reach)
                                    : wording::hub_unreachable(name, setup_.join.settings));
  }
  handle(Stop{vote.exit_code, reason});
  // A refusal on the step's only node leaves nothing to kill, unless it came at a rank's call.
  if (reason != Reason::Refusal || !setup_.one_node() || vote.taken == Choice::Bridge) {
    port_.kill_step(reason);
  }
}

}  // namespace mpicheck::rules
