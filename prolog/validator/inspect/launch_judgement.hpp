// What becomes of one launch in a script.
#pragma once

#include "check/batch/launches.hpp"
#include "prolog/validator/inspect/judgement.hpp"

namespace mpicheck::validator {

// What the check does about the findings of a launch that it is turned on for.
enum class Treatment { None, Repaired, Refused };

struct LaunchJudgement {
  batch::Launch launch;
  std::optional<Judgement> judgement;  // unless the launch has an obstacle
  std::string launcher;                // the file of mpirun; empty for srun
  Treatment treatment = Treatment::None;

  ExitStatus status() const;
};

// It changes this process's working directory.
LaunchJudgement judge_launch(batch::Launch launch, const Premises& premises);

}  // namespace mpicheck::validator
