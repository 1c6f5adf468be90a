// The PMIx server of a node. libpmix serves the ranks; this carries its requests between nodes.
// There can be one in a process, and libpmix calls it from a thread of its own.
#pragma once

#include "check/offer.hpp"
#include "pmishim/agent/services/pmix_dynamics.hpp"
#include "pmishim/agent/services/pmix_names.hpp"

namespace mpicheck::agent {

class PmixService {
 public:
  // Creates the first of `folders` that it can, and removes it again at the end.
  PmixService(Context& context, const Words& folders, bool shared_store);
  PmixService(const PmixService&) = delete;
  PmixService& operator=(const PmixService&) = delete;
  ~PmixService();

  // The shared store needs the roster before a rank starts.
  bool wants_roster() const { return shared_store_; }

  // Returns the variables that lead the rank here.
  Edits admit(int rank, const Offer& offer);
  void open_world();

  void deliver(const exchange::Group& group, std::string_view bytes);
  void release(const exchange::Group& group);
  void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer);

  // Handles what a rank sent just before it ended.
  void drain();

 private:
  friend struct Upcalls;
  using OnAnswer = exchange::Requests::OnAnswer;
  enum class Registered { Nothing, Clients, World };
  struct Fence {
    std::vector<OnAnswer> waiting;
    std::string data;
  };

  void register_what_is_known();
  int local_count() const;
  bool in_memory() const { return starts_with(folder_, "/dev/shm/"); }
  void fence(const PmixKin::Members& members, std::string data, OnAnswer on_answer);
  void trace(const std::string& text) const;

  Context& context_;
  std::string job_;
  std::string folder_;  // empty if none could be made
  bool shared_store_;
  PmixNames names_;
  PmixKin kin_{context_};
  launch::Passage passage_;
  Registered registered_ = Registered::Nothing;
  std::optional<PmixDoor> door_;
  std::map<exchange::Group, Fence> fences_;
};

}  // namespace mpicheck::agent
