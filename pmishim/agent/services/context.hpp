// What the servers share.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "pmishim/io/channel.hpp"
#include "pmishim/rules/node/node.hpp"

namespace mpicheck::agent {

struct Context {
  io::Loop& loop;
  rules::Node& node;
  std::function<void(const std::string&)> trace;  // empty unless the user wants one
  rules::ProcessId last_process = 0;

  const Step& step() const { return node.setup().step; }
  // Unique among the steps that can share a node: MPIs name their shared memory after it.
  std::string job_name() const { return "mpi-check." + step().id(); }
};

}  // namespace mpicheck::agent
