// Slurm's servers fail in two ways under pyxis, though they match the program.
#pragma once

#include "check/plan.hpp"
#include "launch/conversation.hpp"

namespace mpicheck::agent {

inline void avoid_container_faults(Plan& plan, const launch::Ask& ask, Server server, uid_t user) {
  if (ask.ticket.mode < Mode::Fix) return;
  // The hook 50-slurm-pmi.sh of enroot 4.1 (line 50) gives every task the first one's PMI_RANK.
  if (server == Server::Pmi2 && ask.env.has("PMI_RANK") && plan.need != Need::Nothing) {
    plan.cures.push_back(Edit::set("PMI_RANK", ask.env.get("SLURM_PROCID")));
  }
  // Under --container-remap-root a PMIx client says that it is root, and Slurm expects the user.
  const bool remapped = std::to_string(user) != ask.env.get("SLURM_JOB_UID");
  if (remapped && server == Server::Pmix && plan.need == Need::Slurm && plan.offer.pmix &&
      !plan.worse_on_bridge) {
    plan.need = Need::Either;
  }
}

}  // namespace mpicheck::agent
