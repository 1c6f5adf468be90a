// What agents say to one another.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "pmishim/exchange/all_gather.hpp"

namespace mpicheck::exchange {

// A node's first message on a link.
struct Hello {
  std::string secret;
  int node = 0;
  std::string address;  // where it listens, if it has children
  auto fields() { return std::tie(secret, node, address); }
};

// From an ancestor that is not the parent: call this one next.
struct Redirect {
  int node = 0;
  std::string address;
  auto fields() { return std::tie(node, address); }
};

// The sender is leaving in good order.
struct Bye {};

// How far a rank has come, or how far a waiting rank needs every other to come. A rank that has
// ended behind on any of these will never catch up.
struct Progress {
  enum Measure { Fences, WireSessionsBegun, PmixSessionsDone, Intact, MeasureCount };
  std::array<uint32_t, MeasureCount> counts{};
  auto fields() { return std::tie(counts[0], counts[1], counts[2], counts[3]); }
};

// Flooded: a rank has ended.
struct Departure {
  int rank = 0;
  std::string node_name;
  int wait_status = 0;  // negative if it ended before its launcher ran
  Progress progress;
  auto fields() { return std::tie(rank, node_name, wait_status, progress); }
};

// Goes up to the root, which sends the first that it gets down to every node. So a step has one
// cause and one message.
struct Failure {
  int exit_code = 1;
  std::string text;
  int speaker = 0;       // the node that prints it
  bool cut_off = false;  // the tree does not reach every node, so Slurm must end the step
  auto fields() { return std::tie(exit_code, text, speaker, cut_off); }
};

// Flooded from the root when a wait lasts long: who has not arrived?
struct RollCall {
  Progress needed;
  auto fields() { return std::tie(needed); }
};

enum class Subject : uint8_t {
  Stalled,
  Present,
  Notice,
  NameRequest,
  NameReply,
  ModexRequest,
  ModexReply,
  GroupArrival,
  GroupRelease,
};

// From one node to another, along the tree.
struct Letter {
  int to = 0;
  int from = 0;
  Subject subject = Subject::Stalled;
  uint32_t id = 0;
  std::string bytes;
  bool returned = false;  // its addressee has left
  auto fields() { return std::tie(to, from, subject, id, bytes, returned); }
};

using Message = std::variant<Hello, Redirect, Bye, Chunk, Departure, Failure, RollCall, Letter>;

// What one node's ranks may put before one fence, and so about the largest frame.
constexpr size_t largest_contribution = 64 << 20;
constexpr size_t frame_limit = 4 * largest_contribution;
constexpr size_t hello_limit = 512;

}  // namespace mpicheck::exchange
