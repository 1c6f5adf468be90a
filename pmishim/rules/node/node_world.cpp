// A node's part in the world: its ranks' PMI calls, and the hub's answers to them.
#include "pmishim/rules/node/node.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Node::call(ProcessId id, Protocol protocol, int rank) {
  sessions_.call(id, protocol, rank);
  if (offshoot_) offshoot_->call(rank, protocol);
  if (may_be_shell_ && rank != 0 && !std::exchange(call_sent_, true)) send(Called{});
  const Messages held = admission_.hear_call();
  for (const Message& message : held) notice(message);
  port_.program_called();
  if (admission_.refuses_on_call()) advance();
}

bool Node::join(ProcessId id) {
  if (alone_) return true;
  const Sessions::Entry entry = sessions_.join(id);
  const int rank = sessions_.rank_of(id);
  if (entry == Sessions::Entry::Admitted) return true;
  if (entry == Sessions::Entry::Second) {
    notice(wording::second_process(rank, setup_.step.node_name));
    return false;
  }
  // Until the roster comes, this may yet be a shell, in which no two processes belong together.
  if (!roster_ && may_be_shell_) return true;
  send(Clash{rank});
  return false;
}

void Node::finalize(ProcessId id) {
  sessions_.finalize(id);
  brood_.finalize(id);
}

void Node::hang_up(ProcessId id) {
  brood_.hang_up(id);
  if (const auto rank = sessions_.hang_up(id); rank && !alone_) {
    const auto& ranks = setup_.step.local_ranks;
    const size_t task = std::find(ranks.begin(), ranks.end(), *rank) - ranks.begin();
    unreported_.insert(task);
    report_departures();
  }
  // The task's next program is another world, to which the last one's ports mean nothing.
  if (alone_ && !sessions_.any_process() && std::exchange(names_sent_, false)) {
    ask_family(NameQuestion{NameQuestion::Verb::UnpublishAll}, [](const Answer& /*answer*/) {});
  }
}

void Node::abort(int rank, int code) {
  if (offshoot_) return offshoot_->abort({rank, code});
  if (alone_) brood_.crash(setup_.step.local_ranks[0]);
  if (alone_ || abort_sent_) return;
  abort_sent_ = Abort{rank, code};
  send(*abort_sent_);
}

void Node::handle(const Follow& follow) {
  if (!roster_ && phase_ == Phase::Active) port_.follow(follow.parent);
}

void Node::handle(const Seating& seating) {
  if (roster_ || phase_ != Phase::Active) return;
  roster_ = Roster::from(seating, setup_.step.layout.tasks());
  port_.open_world();
  advance();
}

void Node::handle(const Alone& /*alone*/) {
  if (roster_ || phase_ != Phase::Active) return;
  alone_ = true;
  roster_ = Roster::of_one(setup_.step.node_name);
  port_.open_world();
}

void Node::contribute(Group group, std::string_view bytes) {
  if (alone_) {
    port_.deliver(group, bytes);
    return port_.release(group);
  }
  const auto is_remote = [this](int rank) { return !sessions_.is_local(rank); };
  if (group.is_world() ? setup_.one_node() : !any(group.members, is_remote)) {
    return finish_fence(group, bytes);
  }
  sessions_.enter_fence(group);
  std::string_view rest = bytes;
  for (; rest.size() > piece_size; rest.remove_prefix(piece_size)) {
    send(Contribution{group, std::string(rest.substr(0, piece_size)), Contribution::Part::Earlier});
  }
  send(Contribution{std::move(group), std::string(rest)});
}

void Node::finish_fence(const Group& group, std::string_view bytes) {
  port_.deliver(group, bytes);
  sessions_.leave_fence(group);
  port_.release(group);
}

void Node::receive(const Piece& piece) {
  const auto protocol = sessions_.entered();
  if (!protocol || piece.round != sessions_.round() || !download_.take(piece)) return;
  port_.forward(piece);
  port_.deliver({*protocol, {}}, piece.bytes);
  finish_download();
}

void Node::handle(const Release& release) {
  if (!release.group.is_world()) return finish_fence(release.group, release.bytes);
  download_.take(release);
  finish_download();
}

void Node::finish_download() {
  if (const auto release = download_.finish()) finish_fence(release->group, release->bytes);
}

void Node::fed_directly(bool direct) {
  if (std::exchange(download_.direct, direct) == direct) return;
  port_.trace(direct ? "large results come from the parent node" : "the hub relays large results");
  send(Feed{direct, sessions_.round(), download_.next_piece()});
}

void Node::ask(Question question, Requests::OnAnswer on_answer) {
  names_sent_ |= std::holds_alternative<NameQuestion>(question);
  const auto* data = std::get_if<DataQuestion>(&question);
  if (!data) return ask_family(std::move(question), std::move(on_answer));
  if (!roster_ || data->rank < 0 || data->rank >= roster_->size()) return on_answer(std::nullopt);
  send(requests_.open(roster_->node_of_rank[data->rank], question, std::move(on_answer)));
}

void Node::handle(const Request& request) {
  port_.fetch_own_data(std::get<DataQuestion>(request.question).rank,
                       [this, id = request.id](Answer answer) {
                         send(Reply{id, std::move(answer)});
                       });
}

std::optional<Wait> Node::wait() const {
  if (alone_ || phase_ != Phase::Active || !sessions_.any_process()) return std::nullopt;
  if (!roster_) return Wait{Wait::For::Roster};
  auto blocked = sessions_.wait();
  const auto owner = requests_.awaited();
  if (!owner || (blocked && blocked->what == Wait::For::Fence)) return blocked;
  return Wait{Wait::For::Reply, {}, sessions_.round(), 0, *owner};
}

// A wait that is over within a tick is never reported.
void Node::report_wait(const std::optional<Wait>& wait) {
  if (!wait || std::exchange(waited_in_, wait->round) != wait->round) waited_ = 0;
  waited_ += wait ? 1 : 0;
  const std::string description = wait ? encode(*wait) : "";
  const bool is_due =
      wait && (waited_ % delay::report == 0 || waited_ == setup_.join.settings.notice_after());
  if (link_.connected() && (std::exchange(wait_sent_, description) != description || is_due)) {
    send(Status{wait, waited_});
  }
}

}  // namespace mpicheck::rules
