// Reads a spawn. PMI-2 sends it as one message, and PMI-1 as one for each program.
#pragma once

#include "launch/spawn.hpp"
#include "pmishim/wire/message.hpp"

namespace mpicheck::wire {

class SpawnReader {
 public:
  // The request, once its last message has come.
  std::optional<SpawnRequest> read(const Message& message);

 private:
  // Where the field's value has gone, or null if its name is unknown.
  std::string* take(std::string_view name, std::string_view value);

  SpawnRequest request_;
  size_t bytes_ = 0;
  int total_ = 0;
  int so_far_ = 0;
  std::string ignored_;
};

}  // namespace mpicheck::wire
