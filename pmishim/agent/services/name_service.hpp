// MPI_Publish_name and its kin. The root keeps the step's names.
#pragma once

#include "pmishim/agent/services/context.hpp"
#include "pmishim/wire/session.hpp"

namespace mpicheck::agent {

class NameService {
 public:
  // The port, or an empty one after a publish or unpublish; nothing if the request failed.
  using Answer = std::function<void(std::optional<std::string_view>)>;

  explicit NameService(Team& team) : team_(team) {}
  void ask(wire::NameRequest request, std::string_view name, std::string_view port, Answer answer);
  void receive(const exchange::Letter& letter);

 private:
  Words serve(const std::string& request);

  Team& team_;
  uint32_t next_id_ = 0;
  std::map<uint32_t, Answer> waiting_;
  std::map<std::string, std::string> ports_;
};

}  // namespace mpicheck::agent
