#pragma once

#include "base/version.hpp"
#include "check/pmi.hpp"
#include "check/site/node_facts.hpp"
#include "launch/installation.hpp"
#include "launch/step.hpp"
#include "launch/ticket.hpp"

namespace mpicheck {

// Where and how a program is to be launched.
struct Situation {
  std::string served = "none";  // the value of --mpi
  Environment env;
  std::optional<Layout> layout;  // unknown to an inspection outside a job
  int local_tasks = 1;
  NodeFacts node;
  std::string dropped_home;  // the user's home folder, if a launch needs HOME and has none
  Words installed_types;
  std::string slurm_release;      // "22.05"; empty if unknown
  bool sets_plugin_dir = false;   // slurm.conf does
  std::optional<int> tree_width;  // TreeWidth in slurm.conf
  std::string site_fence;         // PMIxCollFence in mpi.conf
  Installation installation;
  std::optional<Version> bridge_pmix = Version{5};  // the one that it was built with, if any
  Ticket ticket;                                    // of the task, at a launch

  // Everything but the layout. The type is the one that the environment names.
  static Situation on_this_node(const Environment& env, const Installation& installation);

  Server server() const { return parse_server(served).value_or(Server::None); }
  // Only with the plugin does a step outlast its children.
  bool bridge_spawns() const { return ticket.reach != Reach::Meeting; }
  bool may_span_nodes() const { return !layout || layout->nodes() > 1; }
};

}  // namespace mpicheck
