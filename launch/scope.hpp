// The jobs that get the site's default mode.
#pragma once

#include <tuple>

#include "base/environment.hpp"
#include "launch/mode.hpp"

namespace mpicheck {

struct Scope {
  // In lower case. A job must be in each list that there is.
  std::optional<Words> partitions, accounts, users;
  Mode otherwise = Mode::Off;  // for the other jobs; at most Warn, which needs no hub

  // By a task's variables, since srun learns a new job's partition too late. All components of a
  // heterogeneous job go by the first.
  Mode mode_for(const Environment& env, Mode inside) const {
    const auto admits = [&](const std::optional<Words>& names, const std::string& variable) {
      return !names ||
             has(*names, lower(env.find(variable + "_HET_GROUP_0").value_or(env.get(variable))));
    };
    return admits(partitions, "SLURM_JOB_PARTITION") && admits(accounts, "SLURM_JOB_ACCOUNT") &&
                   (admits(users, "SLURM_JOB_USER") || admits(users, "SLURM_JOB_UID"))
               ? inside
               : otherwise;
  }

  auto fields() { return std::tie(partitions, accounts, users, otherwise); }
};

}  // namespace mpicheck
