#include "pmishim/agent/bridge.hpp"

#include <sys/stat.h>

#include "pmishim/agent/container_view.hpp"

namespace mpicheck::agent {

void Bridge::prepare(const Offer& offer) {
  if (offer.wire && offer.by_port) wire_.open_port();
  if (!offer.pmix) return;
  if (!pmix_) pmix_ = PmixServer::open(context_, folders_for_pmix(offer), offer.pmix_shared_store);
  pmix_->prepare(offer);
}

Words Bridge::folders_for_pmix(const Offer& offer) const {
  // A container may not see the node's folders, and Open MPI complains of files that are not there.
  const launch::Passage& passage = offer.passage;
  Words folders = passage.empty() && !tasks_are_contained() ? scratch_folders_ : Words();
  // libpmix removes a client's shared memory only if the file has the owner that the client states.
  if (passage.user && passage.walls != launch::Passage::Walls::Containment &&
      !scratch_folders_.empty()) {
    folders = {scratch_folders_.front()};
  }
  return folders;
}

// It is the scratch folder in /tmp, since Apptainer binds a path under /dev only to itself
// (addUserbindsMount in container_linux.go of 1.4).
const std::string& Bridge::memory_for_containers() {
  if (memory_folder_.empty() && !scratch_folders_.empty() &&
      mkdir(scratch_folders_.back().c_str(), 0700) == 0) {
    memory_folder_ = scratch_folders_.back();
  }
  return memory_folder_;
}

launch::Start Bridge::admit(int rank, const Offer& offer, Fd pmi_socket) {
  prepare(offer);
  const bool by_descriptor = offer.wire && !offer.by_port;
  launch::Start start{
      by_descriptor ? launch::Connection::BridgeByDescriptor : launch::Connection::Bridge,
      offer.edits};
  if (offer.wire) {
    extend(start.edits, wire_.admit(rank, by_descriptor ? std::move(pmi_socket) : Fd()));
  }
  if (offer.pmix && pmix_) extend(start.edits, pmix_->admit(rank, offer));
  start.edits.push_back(Edit::set(launch::bridged_variable, context_.step().id()));
  start.passage = offer.passage;
  if (offer.passage.binds_memory) start.passage.memory_folder = memory_for_containers();
  return start;
}

void Bridge::open_world() {
  wire_.open_world();
  if (pmix_) pmix_->open_world();
}

void Bridge::deliver(const exchange::Group& group, std::string_view bytes) {
  group.protocol == Protocol::Pmix&& pmix_ ? pmix_->deliver(group, bytes) : wire_.deliver(bytes);
}

void Bridge::release(const exchange::Group& group) {
  group.protocol == Protocol::Pmix&& pmix_ ? pmix_->release(group) : wire_.release();
}

void Bridge::fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) {
  pmix_ ? pmix_->fetch_own_data(rank, std::move(on_answer)) : on_answer(std::nullopt);
}

void Bridge::drain(int rank) {
  if (pmix_) pmix_->drain();
  wire_.drain(rank);
}

}  // namespace mpicheck::agent
