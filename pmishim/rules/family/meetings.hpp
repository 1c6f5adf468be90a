// Barriers among any ranks of a family: connect, disconnect and groups.
#pragma once

#include "pmishim/exchange/requests.hpp"

namespace mpicheck::rules {

class Meetings {
 public:
  void arrive(World world, const exchange::MeetQuestion& part,
              exchange::Requests::OnAnswer on_answer) {
    const auto entry = open_.try_emplace({part.purpose, part.members}).first;
    Open& meeting = entry->second;
    if (meeting.waiting.empty()) {
      for (const Member& member : part.members) meeting.absent[member.world];
    }
    meeting.bytes += part.bytes;
    meeting.waiting.push_back(std::move(on_answer));
    if ((meeting.absent[world] += part.brought) >= part.own_members) meeting.absent.erase(world);
    if (meeting.absent.empty()) close(entry, encode(exchange::Meeting{++held_, meeting.bytes}));
  }

  // Fails each meeting that has a member for which `is_gone` holds.
  void give_up_on(const std::function<bool(const Member&)>& is_gone) {
    for (auto entry = open_.begin(); entry != open_.end();) {
      const auto current = entry++;
      if (any(current->first.second, is_gone)) close(current, std::nullopt);
    }
  }

 private:
  struct Open {
    std::map<World, int> absent;  // the worlds that are not all there, with how many ranks are
    std::string bytes;
    std::vector<exchange::Requests::OnAnswer> waiting;
  };
  using All = std::map<std::pair<std::string, std::vector<Member>>, Open>;

  void close(All::iterator entry, const exchange::Answer& answer) {
    const auto closed = open_.extract(entry);
    for (const auto& on_answer : closed.mapped().waiting) on_answer(answer);
  }

  All open_;
  uint32_t held_ = 0;
};

}  // namespace mpicheck::rules
