// The servers of a bridged step on one node. Each starts when a task first needs it.
#pragma once

#include "launch/conversation.hpp"
#include "pmishim/agent/services/pmix_server.hpp"
#include "pmishim/agent/services/wire_service.hpp"

namespace mpicheck::agent {

class Bridge {
 public:
  // Without the plugin it gets no folders: nobody could remove one after Slurm has killed the
  // agent.
  Bridge(Context& context, const Ticket& ticket)
      : context_(context),
        scratch_folders_(has_plugin() ? ticket.scratch_folders() : Words()),
        topology_(context, Installation{ticket.installation}.topology_finder(),
                  has_plugin() ? ticket.topology_folder() : "") {}
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;
  ~Bridge() { remove_tree(memory_folder_); }

  // Starts what the offer needs, so that a failure shows before the node votes.
  void prepare(const Offer& offer);
  bool wants_roster() const { return pmix_ && pmix_->wants_roster(); }

  Topology& topology() { return topology_; }

  launch::Start admit(int rank, const Offer& offer, Fd pmi_socket);
  void open_world();
  void deliver(const exchange::Group& group, std::string_view bytes);
  void release(const exchange::Group& group);
  void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer);

  // A rank's finalize or abort may still be on the way when its task ends.
  void drain(int rank);

 private:
  bool has_plugin() const { return context_.node.setup().gets_statuses; }
  Words folders_for_pmix(const Offer& offer) const;
  const std::string& memory_for_containers();

  Context& context_;
  Words scratch_folders_;
  std::string memory_folder_;
  Topology topology_;
  WireService wire_{context_, topology_};
  std::unique_ptr<PmixServer> pmix_;
};

}  // namespace mpicheck::agent
