// What the nodes of a family's steps say to the hub of its first step, and hear from it.
#pragma once

#include "launch/allocation.hpp"
#include "launch/delays.hpp"
#include "launch/spawn.hpp"
#include "report/message.hpp"

namespace mpicheck::exchange {

// From a node that spawns.

// Answered with a Placement.
struct RoomQuestion {
  struct Demand {
    int count = 0;
    std::vector<int> nodes;  // to be taken in turn; any will do if there are none
    auto fields() { return std::tie(count, nodes); }
  };
  Allocation allocation;
  std::vector<Demand> demands;
  auto fields() { return std::tie(allocation, demands); }
};

struct Placement {
  Serial serial = 0;
  std::vector<int> nodes;  // of each rank, counted within the allocation
  std::string refusal;     // the cause, if there are none
  auto fields() { return std::tie(serial, nodes, refusal); }
};

// The step's srun has ended. The question fails unless each of its nodes has said goodbye.
struct Burial {
  Serial serial = 0;
  auto fields() { return std::tie(serial); }
};

// From a node of a spawned step.

// Its first message.
struct Enrolment {
  World world = 0;
  std::vector<int> ranks;
  auto fields() { return std::tie(world, ranks); }
};

// All of its ranks have come as far as the parent expects.
struct Begun {};

// What the parent may wait for in vain. It goes from child to parent until it ends the first step.
struct Mishap {
  Message message;
  int exit_code = 1;
  delay::Ticks patience = 0;  // for the parent to end by itself
  auto fields() { return std::tie(message, exit_code, patience); }
};

// To the node that spawned. Without a mishap, all of the step's nodes have begun.
struct News {
  Serial serial = 0;
  World world = 0;
  std::optional<Mishap> mishap;
  auto fields() { return std::tie(serial, world, mishap); }
};

// From any node.

// Answered with the number of its ranks.
struct SizeQuestion {
  World world = 0;
  auto fields() { return std::tie(world); }
};

// For the PMIx data of a rank of another step.
struct KinDataQuestion {
  Member owner;
  auto fields() { return std::tie(owner); }
};

// A node's part in a barrier among any of the family's ranks. Answered with a Meeting.
struct MeetQuestion {
  std::string purpose;
  std::vector<Member> members;  // in order
  int own_members = 0;          // how many are of the node's step,
  int brought = 0;              // and how many of those are on the node
  std::string bytes;
  auto fields() { return std::tie(purpose, members, own_members, brought, bytes); }
};

struct Meeting {
  uint32_t number = 0;  // unique in the family
  std::string bytes;    // of all nodes
  auto fields() { return std::tie(number, bytes); }
};

}  // namespace mpicheck::exchange
