// The resources of this node that MPIs run short of.
#pragma once

#include <cstdint>

#include "base/text.hpp"

namespace mpicheck {

struct NodeFacts {
  std::optional<uint64_t> shm_free;  // bytes
  uint64_t locked_memory_limit = UINT64_MAX;
  std::string rdma_device;
  bool mbind_forbidden = false;
  std::vector<int> allowed_memory_nodes;

  static NodeFacts measure();
};

// "0-2,5" as numbers.
std::vector<int> parse_number_ranges(std::string_view text);

}  // namespace mpicheck
