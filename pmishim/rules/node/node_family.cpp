// A node's part in its family: the steps that it spawns, and the one that spawned it.
#include "pmishim/rules/node/node.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Node::ask_family(Question question, Requests::OnAnswer on_answer) {
  if (offshoot_) return offshoot_->ask(std::move(question), std::move(on_answer));
  if (alone_ && own_names_) {
    const auto* name = std::get_if<NameQuestion>(&question);
    if (name) return on_answer(own_names_->answer(*name));
    // Its children must find what it has published.
    std::vector<NameQuestion> publications = own_names_->publications();
    own_names_.reset();
    for (NameQuestion& again : publications) {
      ask_family(std::move(again), [](const Answer& /*answer*/) {});
    }
  }
  send(requests_.open(-1, std::move(question), std::move(on_answer)));
}

void Node::adopt(Serial serial, Brood::Spawn spawn) {
  const ProcessId spawner = spawn.spawner;
  brood_.adopt(serial, std::move(spawn));
  if (!sessions_.knows(spawner)) brood_.hang_up(spawner);
  if (phase_ != Phase::Active) brood_.dismiss_all();
}

void Node::child_ended(Serial serial, int wait_status) {
  ask_family(Burial{serial}, [this, serial, wait_status](const Answer& answer) {
    brood_.bury(serial, wait_status, answer.has_value());
    advance();
  });
}

void Node::end_parent(ProcessId spawner, const Mishap& mishap) {
  if (setup_.join.keeps_going) return notice(wording::as_warning(mishap.message));
  if (offshoot_) return offshoot_->send(Mishap{mishap.message, mishap.exit_code});
  if (!alone_) return send(mishap);
  // Where a script or a shell has started the parent, that must go on.
  if (tasks_.size() == 1 && setup_.one_node() && (ended_ == 1 || family_port_->is_task(spawner))) {
    family_port_->set_exit_code(mishap.exit_code);
    return send(mishap);
  }
  if (!sessions_.knows(spawner)) return notice(wording::as_warning(mishap.message));
  notice(wording::ends_parent(mishap.message));
  family_port_->kill_spawner(spawner);
  brood_.crash(setup_.step.local_ranks[0]);
}

void Node::hear_family(const Down& message) {
  if (const auto* news = std::get_if<News>(&message)) return brood_.hear(*news);
  if (const auto* request = std::get_if<Request>(&message)) {
    return port_.fetch_own_data(std::get<DataQuestion>(request->question).rank,
                                [this, id = request->id](Answer answer) {
                                  if (offshoot_) offshoot_->send(Reply{id, std::move(answer)});
                                });
  }
  handle(std::get<Stop>(message));
  family_port_->kill_tasks();
}

}  // namespace mpicheck::rules
