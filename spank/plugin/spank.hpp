// Slurm's spank.h, which declares the hooks outside its own extern "C" block.
#pragma once

extern "C" {
#include <slurm/slurm_version.h>
#include <slurm/spank.h>
}

#include <string>

#include "base/text.hpp"

namespace mpicheck::plugin {

// Before Slurm 23.11 a plugin cannot put a word in front of a task's command.
constexpr bool can_prepend_argv = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0);

inline void report_error(const std::string& text) {
  slurm_error("mpi-check: %s", text.c_str());
}

template <typename Value = uint32_t>
Value item(spank_t spank, spank_item_t which) {
  Value value{};
  spank_get_item(spank, which, &value);
  return value;
}

// Slurm's own array, whose slots may be overwritten.
struct LiveArgv {
  int count = 0;
  char** slots = nullptr;

  explicit LiveArgv(spank_t spank) { spank_get_item(spank, S_JOB_ARGV, &count, &slots); }
  Words words() const { return {slots, slots + count}; }
};

}  // namespace mpicheck::plugin
