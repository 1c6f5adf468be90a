// The PMIx server of a node, as the rest of the agent sees it. A build without libpmix has none.
#pragma once

#include "check/offer.hpp"
#include "pmishim/agent/services/context.hpp"

namespace mpicheck::agent {

class PmixServer {
 public:
  // Creates the first of `folders` that it can, and removes it again at the end.
  static std::unique_ptr<PmixServer> open(Context& context, const Words& folders,
                                          bool shared_store);
  // A short-lived process that the server starts; see pmix/fetcher.hpp.
  static int fetcher_main();

  PmixServer() = default;
  PmixServer(const PmixServer&) = delete;
  PmixServer& operator=(const PmixServer&) = delete;
  virtual ~PmixServer() = default;

  // Starts libpmix, if the offer cannot wait for that.
  virtual void prepare(const Offer& offer) = 0;
  // The shared store needs the roster before a rank starts.
  virtual bool wants_roster() const = 0;

  // Returns the variables that lead the rank here.
  virtual Edits admit(int rank, const Offer& offer) = 0;
  virtual void open_world() = 0;

  virtual void deliver(const exchange::Group& group, std::string_view bytes) = 0;
  virtual void release(const exchange::Group& group) = 0;
  virtual void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) = 0;

  // Handles what a rank sent just before it ended.
  virtual void drain() = 0;
};

}  // namespace mpicheck::agent
