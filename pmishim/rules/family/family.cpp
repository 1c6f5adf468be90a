// The answers to the nodes' questions.
#include "pmishim/rules/family/family.hpp"

#include "launch/host_list.hpp"
#include "pmishim/rules/family/placement.hpp"

namespace mpicheck::rules {
namespace {

using namespace exchange;

constexpr size_t most_running_steps = 4096;

}  // namespace

void Family::ask(Address asker, const Request& request) {
  const OnAnswer reply = [this, asker, id = request.id](Answer answer) {
    send(asker, Reply{id, std::move(answer)});
  };
  std::visit([&](const auto& question) { this->handle(asker, question, reply); }, request.question);
}

void Family::handle(Address asker, const NameQuestion& question, const OnAnswer& reply) {
  reply(names_.answer(question, asker.serial));
}

std::optional<Address> Family::address_of(const Member& member) const {
  if (member.world == 0) {
    // Without a roster, only the shell in the first task can have spawned.
    if (!census_.roster) return member.rank == 0 ? std::optional(Address{}) : std::nullopt;
    if (member.rank < 0 || member.rank >= census_.roster->size()) return std::nullopt;
    return Address{0, census_.roster->node_of_rank[member.rank]};
  }
  const auto serial = serials_.find(member.world);
  if (serial == serials_.end()) return std::nullopt;
  const std::map<int, int>& nodes = offspring_.at(serial->second).node_of_rank;
  const auto node = nodes.find(member.rank);
  return node == nodes.end() ? std::nullopt : std::optional(Address{serial->second, node->second});
}

void Family::relay(std::optional<Address> owner, int rank, OnAnswer on_answer) {
  if (!owner || (owner->serial == 0 ? census_.nodes[owner->node].is_out() : kin_[*owner].is_out)) {
    return on_answer(std::nullopt);
  }
  send(*owner, relayed_[*owner].open(owner->node, DataQuestion{rank}, std::move(on_answer)));
}

void Family::handle(Address /*asker*/, const DataQuestion& question, const OnAnswer& reply) {
  relay(address_of({0, question.rank}), question.rank, reply);
}

void Family::handle(Address /*asker*/, const SizeQuestion& question, const OnAnswer& reply) {
  if (question.world == 0) return reply(encode(census_.roster ? census_.roster->size() : 1));
  const auto serial = serials_.find(question.world);
  if (serial == serials_.end()) return reply(std::nullopt);
  reply(encode(static_cast<int>(offspring_.at(serial->second).placed.size())));
}

void Family::handle(Address /*asker*/, const KinDataQuestion& question, const OnAnswer& reply) {
  relay(address_of(question.owner), question.owner.rank, reply);
}

bool Family::is_gone(const Member& member) const {
  const bool is_all = member.rank == Member::every_rank;
  if (member.world == 0) {
    return is_all ? !ended_ranks_.empty() : ended_ranks_.count(member.rank) > 0;
  }
  const auto serial = serials_.find(member.world);
  if (serial == serials_.end()) return true;
  const std::set<int>& gone = offspring_.at(serial->second).gone;
  const auto address = address_of(member);
  return is_all ? !gone.empty() : address && gone.count(address->node) > 0;
}

void Family::fail_hopeless_meetings() {
  meetings_.give_up_on([this](const Member& member) { return is_gone(member); });
}

void Family::end_task(int rank) {
  if (!census_.roster) return;  // The other tasks of a shell's step are no part of its world.
  ended_ranks_.insert(rank);
  fail_hopeless_meetings();
}

void Family::handle(Address asker, const MeetQuestion& question, const OnAnswer& reply) {
  const auto step = offspring_.find(asker.serial);
  if ((asker.serial != 0 && step == offspring_.end()) ||
      any(question.members, [this](const Member& member) { return is_gone(member); })) {
    return reply(std::nullopt);
  }
  meetings_.arrive(asker.serial == 0 ? 0 : step->second.world, question, reply);
}

std::vector<int> Family::load_of(const Allocation& allocation) const {
  std::map<std::string, int> first_step;
  for (const NodeRecord& node : census_.nodes) {
    if (!node.seat || node.is_out()) continue;
    for (const RankRun& run : node.seat->runs) first_step[node.name] += run.count;
  }
  std::vector<int> load;
  for (const std::string& name : expand_host_list(allocation.node_list)) {
    load.push_back(first_step[name]);
  }
  load.resize(allocation.cpus.size());
  for (const auto& [serial, step] : offspring_) {
    for (const int node : step.placed) ++load.at(node);
  }
  return load;
}

void Family::handle(Address asker, const RoomQuestion& question, const OnAnswer& reply) {
  Placement placement = place(question, load_of(question.allocation));
  if (offspring_.size() == most_running_steps) {
    placement = {
        0, {}, std::to_string(most_running_steps) + " spawned steps still run, which is the limit"};
  }
  if (!placement.nodes.empty()) {
    placement.serial = ++last_serial_;
    offspring_[placement.serial] = {asker, placement.nodes};
  }
  reply(encode(placement));
}

void Family::handle(Address /*asker*/, const Burial& burial, const OnAnswer& reply) {
  stop(burial.serial);
  const auto step = offspring_.extract(burial.serial);
  if (step) serials_.erase(step.mapped().world);
  names_.forget(burial.serial);
  fail_hopeless_meetings();
  reply(step && step.mapped().goodbyes == step.mapped().nodes ? Answer("") : std::nullopt);
}

}  // namespace mpicheck::rules
