// Something that is wrong with a launch or a node, and what would cure it.
#pragma once

#include "report/message.hpp"

namespace mpicheck {

enum class Repair {
  None,
  Edit,    // the edits cure it
  Bridge,  // the bridge cures it; edits, if any, are what a user would type to stay on Slurm
};

struct Finding {
  Kind kind = Kind::Unchecked;
  Severity severity = Severity::Warning;
  std::string sentence;  // without its full stop
  Words evidence{};
  std::string remedy{};
  Repair repair = Repair::None;
  Edits edits{};
  bool about_server = false;  // another --mpi might avoid it

  Message message(Action action = Action::Reported) const {
    return {kind,
            severity,
            sentence,
            evidence,
            remedy,
            action,
            action == Action::Edited ? edits : Edits()};
  }
};
using Findings = std::vector<Finding>;

}  // namespace mpicheck
