#pragma once

#include "base/environment.hpp"
#include "launch/ticket.hpp"

namespace mpicheck {

// Gives back the LD_PRELOAD that the plugin hid, merged with what the prologs made of it, and adds
// --mpi-preload.
inline void restore_preload(Environment& env) {
  const auto hidden = env.find(handoff::hidden_preload);
  const auto from_prolog = env.find("LD_PRELOAD");
  if (hidden && from_prolog) {
    // A prolog that exports "lib:$LD_PRELOAD" saw an empty variable, and wants its library first.
    const bool prolog_first = ends_with(*from_prolog, ":") || ends_with(*from_prolog, " ");
    const std::string added = join(split(*from_prolog, ": "), ":");
    env.set("LD_PRELOAD", *hidden);
    if (!added.empty()) {
      env.apply(
          {prolog_first ? Edit::prepend("LD_PRELOAD", added) : Edit::append("LD_PRELOAD", added)});
    }
  }
  if (const auto extra = env.find(handoff::extra_preload)) {
    env.apply({Edit::append("LD_PRELOAD", *extra)});
  }
}

}  // namespace mpicheck
