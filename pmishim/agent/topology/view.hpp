// All that decides which hardware a process finds. Processes with equal views find the same.
#pragma once

#include "check/facts.hpp"
#include "check/offer.hpp"

namespace mpicheck::agent {

struct View {
  // MPICH asks PMI for a file from 4.1 on. Before that, only hwloc's own variables reach it.
  enum class Way : uint8_t { PmiKey, Variables };
  Way way = Way::PmiKey;
  std::string library;    // the libhwloc that is to look
  Environment variables;  // that it or its plugins read

  // Each gives nothing if the hardware that we would find might differ from the process's own.
  // A task that is about to become this program, on the bridge.
  static std::optional<View> of_task(pid_t task, const Facts& facts, const Offer& offer,
                                     Environment env);
  // A running process that has asked.
  static std::optional<View> of_process(pid_t process);

  // What makes a task's hwloc take this file for what it would have found.
  Edits edits_for(const std::string& file) const;

  bool operator==(const View& other) const {
    return way == other.way && library == other.library &&
           variables.entries() == other.variables.entries();
  }
};

}  // namespace mpicheck::agent
