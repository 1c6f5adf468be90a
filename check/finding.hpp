#pragma once

#include "base/environment.hpp"

namespace mpicheck {

// An error is certain to break the launch; whatever only may is a warning.
enum class Severity { Info, Warning, Error };

enum class Repair {
  None,
  Edit,    // the edits cure it
  Bridge,  // the bridge cures it; edits, if any, are what a user would type to stay on Slurm
};

struct Finding {
  std::string id;
  Severity severity = Severity::Warning;
  std::string message;  // a sentence without its full stop
  Words evidence{};
  std::string remedy{};
  Repair repair = Repair::None;
  Edits edits{};
  bool about_server = false;  // another --mpi might avoid it
};
using Findings = std::vector<Finding>;

}  // namespace mpicheck
