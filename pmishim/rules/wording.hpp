// The words for what happens in a running step. The rules decide; nothing here does.
#pragma once

#include "base/version.hpp"
#include "launch/ticket.hpp"
#include "pmishim/exchange/messages.hpp"

namespace mpicheck::rules::wording {

struct Place {
  int rank = 0;
  std::string node;
};

struct Ranks {
  std::vector<int> ranks;  // empty if only the node is known
  std::string node;
};

// "node a", "nodes a, b", or the first few and a count.
std::string nodes_named(Words names);

// "exited with code 3", for example.
std::string how_it_went(const exchange::Departure& departure);

// Before the program starts.
Message too_late_to_bridge(int rank);
Message cannot_meet(const Messages& reasons_to_bridge);
Message hub_out_of_reach(Reach reach);
Message node_without_agent(const std::string& node, const std::string& cause);

// The step goes on.
Message still_waiting(const Words& unreachable, const std::vector<Ranks>& late,
                      const Settings& settings);
Message waiting_for_hub(const Settings& settings);
Message left_mpi(const exchange::Departure& departure, const std::string& node);
Message second_process(int rank, const std::string& node);
Message bad_request(int rank, const std::string& node, std::string_view what);
Message bridge_failed(const std::string& node, const std::string& cause);

// The step is ended.
Message aborted(const exchange::Abort& abort, const std::string& node);
Message died_inside_mpi(const exchange::Departure& departure, const std::string& node);
Message awaited_rank_is_gone(const exchange::Departure& departure, const std::string& node);
Message awaited_node_is_out(const std::string& node, Presence presence, const std::string& cause);
Message nodes_lost(const Words& nodes, const Settings& settings);
Message mixed_flavors(const Place& wire, const Place& pmix);
Message clash(int rank, const std::string& node);
Message hub_unreachable(const std::string& node, const Settings& settings);
Message hub_is_gone(const std::string& node, Reach reach);

// Spawned steps. Their `place` is a node's name, and then the step's.
Message spawn_failed(const std::string& program, const std::string& cause);
Message never_began(const exchange::Departure& departure, const std::string& place);
Message child_left_mpi(const exchange::Departure& departure, const std::string& place);
Message spawned_step_ended(const std::string& program, const exchange::Departure& srun);
Message parent_lost(int rank, const std::string& program);
Message family_unreachable(const std::string& place);
Message children_cut_short();
Message stranger_to_family();
Message pmix_cannot_start(const std::string& cause);
Message pmix_too_old(const Version& client, const Version& server);
Message other_group_format(const Version& client, const Version& server);
// For what would end the step, where the step goes on.
Message as_warning(const Message& message);
Message ends_parent(Message message);

}  // namespace mpicheck::rules::wording
