// The nodes of the spawned steps, as they come and go.
#include "pmishim/rules/family/family.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Family::send(Address address, const Down& message) {
  if (address.serial == 0) return census_.send(address.node, message);
  if (Kin& kin = kin_[address]; !kin.is_out) kin.link.send(shared_frame(message));
}

void Family::greet(const Hello& hello, Link::Transmit transmit) {
  const Address address{hello.serial, hello.node};
  Kin& kin = kin_[address];
  kin.link.expect_from(hello.position);
  kin.link.connect(std::move(transmit));
  patience_.erase(address);
  const auto step = offspring_.find(hello.serial);
  if (step == offspring_.end() || step->second.is_stopped || kin.is_out) {
    return kin.link.send(shared_frame(Down(Stop{})));
  }
  step->second.nodes = hello.nodes;
}

void Family::receive(Address address, std::string_view frame) {
  auto message = kin_[address].link.receive<Up>(frame);
  if (!message) return;
  if (auto* request = std::get_if<Request>(&*message)) return ask(address, *request);
  if (auto* reply = std::get_if<Reply>(&*message)) return answer(address, std::move(*reply));
  const auto entry = offspring_.find(address.serial);
  const bool is_bye = std::holds_alternative<Bye>(*message);
  if (is_bye) leave(address);
  if (entry == offspring_.end()) return;
  Offspring& step = entry->second;
  if (const auto* enrolment = std::get_if<Enrolment>(&*message)) {
    step.world = enrolment->world;
    serials_[step.world] = address.serial;
    for (const int rank : enrolment->ranks) step.node_of_rank[rank] = address.node;
  } else if (const auto* mishap = std::get_if<Mishap>(&*message)) {
    send(step.spawner, News{address.serial, step.world, *mishap});
  } else if (is_bye) {
    ++step.goodbyes;
  } else if (std::holds_alternative<Begun>(*message) && ++step.begun == step.nodes) {
    send(step.spawner, News{address.serial, step.world});
  }
}

void Family::lose(Address address, NodeRecord::Contact how) {
  Kin& kin = kin_[address];
  kin.link.disconnect();
  if (kin.is_out) return;
  patience_[address] =
      how == NodeRecord::Contact::Closed ? delay::grace : census_.join.settings.timeout();
}

void Family::tick() {
  for (auto entry = patience_.begin(); entry != patience_.end();) {
    const auto current = entry++;
    if (--current->second == 0) leave(current->first);
  }
}

// An agent stays for as long as its children run, so one that goes before them has been killed.
void Family::leave(Address address) {
  if (address.serial != 0) kin_[address].is_out = true;
  patience_.erase(address);
  if (auto owed = relayed_.extract(address)) owed.mapped().fail_all_to(address.node);
  for (auto& [serial, step] : offspring_) {
    if (serial == address.serial) step.gone.insert(address.node);
    if (step.spawner.serial == address.serial && step.spawner.node == address.node) stop(serial);
  }
  fail_hopeless_meetings();
}

void Family::stop(Serial serial) {
  const auto step = offspring_.find(serial);
  if (step == offspring_.end() || std::exchange(step->second.is_stopped, true)) return;
  for (auto kin = kin_.lower_bound({serial, 0}); kin != kin_.lower_bound({serial + 1, 0}); ++kin) {
    send(kin->first, Stop{});
  }
}

void Family::stop_all() {
  for (const auto& [serial, step] : offspring_) stop(serial);
}

}  // namespace mpicheck::rules
