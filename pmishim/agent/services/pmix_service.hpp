// The PMIx server of a node. libpmix serves the ranks; this carries its requests between nodes.
// There can be one in a process, and libpmix calls it from a thread of its own.
#pragma once

#include "pmishim/agent/services/context.hpp"

namespace mpicheck::agent {

class PmixService {
 public:
  // Creates `folder`, and removes it again at the end.
  PmixService(const Context& context, std::string folder, bool shared_store);
  PmixService(const PmixService&) = delete;
  PmixService& operator=(const PmixService&) = delete;
  ~PmixService();

  // Needs the roster. Returns the variables that lead the rank here.
  Edits admit(const Rank& rank);

  void receive(const exchange::Chunk& chunk);
  void receive(const exchange::Letter& letter);

 private:
  friend struct Upcalls;
  // Answers a request of libpmix with data, or with nothing if it failed.
  using Reply = std::function<void(std::optional<std::string>)>;
  struct Group {
    std::vector<int> arrived;
    std::vector<uint32_t> ids;
    std::string data;
  };

  void session_changed(int rank, bool open);
  void fence(std::vector<int> ranks, std::string data, Reply reply);
  void fetch(int rank, Reply reply);
  void send_own_data(const exchange::Letter& request);
  void join_group(const exchange::Letter& arrival);
  uint32_t expect(Reply reply);

  Context context_;
  std::string job_;
  std::string folder_;
  bool registered_ = false;
  std::string gathered_;
  Reply fence_reply_;
  uint32_t next_id_ = 0;
  std::map<uint32_t, Reply> waiting_;
  std::map<std::vector<int>, Group> groups_;  // fences among some ranks, which this node leads
};

}  // namespace mpicheck::agent
