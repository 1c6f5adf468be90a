// The worlds of a family as PMIx's namespaces: their ranks' data, and barriers among any of them.
#pragma once

#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/services/pmix/calls.hpp"
#include "pmishim/agent/services/pmix/job.hpp"

namespace mpicheck::agent {

class PmixKin {
 public:
  using Members = std::vector<Member>;
  // Nothing if a member has gone, or never was.
  using OnMeeting = std::function<void(const std::optional<exchange::Meeting>&)>;

  PmixKin(Context& context, const PmixAddress& address)
      : context_(context), address_(address), first_(context.pmix_name(0)) {}

  // In order. Nothing if one is not of this family. It may be called on libpmix's thread.
  std::optional<Members> members_of(const pmix_proc_t* names, size_t count) const;
  // Data that libpmix has collected names ranks without their world, so it is of no use in any
  // other (pmix_gds_base_store_modex in 4.2.2 and 5.0.7). The ranks then ask for what they need.
  bool are_own(const Members& members) const;

  // Each of these makes the other worlds known to libpmix first.
  void meet(std::string purpose, Members members, std::string bytes, const OnMeeting& on_end);
  void fetch(const Member& owner, const exchange::Requests::OnAnswer& on_answer);
  void introduce(std::set<World> worlds, const std::function<void(bool)>& then);

  // For members that have met; see fetcher.hpp.
  void prefetch(const Members& members, const io::Callback& on_end);

 private:
  Context& context_;
  const PmixAddress& address_;
  const std::string first_;                               // the first step's name
  std::map<World, int> sizes_ = {{context_.world(), 0}};  // of the other worlds that are known
  std::set<Member> prefetched_;
};

}  // namespace mpicheck::agent
