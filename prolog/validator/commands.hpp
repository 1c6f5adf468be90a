// The subcommands of mpi-check. Each returns the exit status.
#pragma once

#include <stdexcept>

#include "check/assessment.hpp"
#include "launch/mode.hpp"

namespace mpicheck::validator {

enum ExitStatus { fine = 0, would_fail = 1, usage = 2, undetermined = 3 };

struct InspectOptions {
  std::string type;            // empty for the cluster's default
  std::string tasks_per_node;  // empty if unknown
  bool json = false;
  bool symbols = false;
  bool command_is_set_apart = false;  // by "--"

  auto fields() { return std::tie(type, tasks_per_node, json, symbols); }
};

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What `inspect` has a container's engine run. It is not for people.
constexpr const char* inside_command = "inspect-inside";
int inspect_inside(const std::string& encoded);

int inspect(const Words& command, const InspectOptions& options);
int run(const Words& command, const std::string& mode);
int node(bool json);
int report(const Words& files, bool json);
int prolog(const Words& command);

Installation own_installation();
int usage_error(const std::string& text);
bool wants_colour();

}  // namespace mpicheck::validator
