// The PMIx server of a node. libpmix serves the ranks; this carries its requests between nodes.
// There can be one in a process, and libpmix calls it from a thread of its own.
#pragma once

#include "pmishim/agent/services/pmix/dynamics.hpp"
#include "pmishim/agent/services/pmix/job.hpp"
#include "pmishim/agent/services/pmix/names.hpp"
#include "pmishim/agent/services/pmix_server.hpp"

namespace mpicheck::agent {

class PmixService final : public PmixServer {
 public:
  PmixService(Context& context, const Words& folders, bool shared_store);
  ~PmixService() override;

  void prepare(const Offer& offer) override;
  bool wants_roster() const override { return shared_store_; }
  Edits admit(int rank, const Offer& offer) override;
  void open_world() override;
  void deliver(const exchange::Group& group, std::string_view bytes) override;
  void release(const exchange::Group& group) override;
  void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) override;
  void drain() override;

 private:
  friend struct Upcalls;
  using OnAnswer = exchange::Requests::OnAnswer;
  // Of libpmix.
  enum class Stage { Asleep, Failed, Running, KnowsClients, KnowsWorld };
  struct Fence {
    std::vector<OnAnswer> waiting;
    std::string data;
  };

  void start();
  // Starts libpmix if need be, when the tasks are already on their way.
  bool wake();
  void recount() const;
  void renew();
  void register_what_is_known();
  int local_count() const;
  bool in_memory() const { return starts_with(folder_, "/dev/shm/"); }
  void fence(const PmixKin::Members& members, std::string_view data, OnAnswer on_answer);
  void trace(const std::string& text) const;

  Context& context_;
  std::string job_;
  PmixNames names_;
  PmixDoor door_;
  std::string folder_;  // empty if none could be made
  bool shared_store_;
  PmixAddress address_;
  PmixKin kin_{context_, address_};
  Offer offer_;  // of the last task that was admitted
  Stage stage_ = Stage::Asleep;
  size_t admitted_ = 0;
  io::Event waker_;
  std::map<exchange::Group, Fence> fences_;
};

}  // namespace mpicheck::agent
