// What the nodes and the hub say to one another.
#pragma once

#include "launch/need.hpp"
#include "launch/reason.hpp"
#include "launch/settings.hpp"
#include "launch/ticket.hpp"
#include "pmishim/exchange/family.hpp"
#include "pmishim/exchange/link.hpp"
#include "pmishim/exchange/roster.hpp"

namespace mpicheck::exchange {

// Which server the step's ranks use.
enum class Choice : uint8_t { Open, Slurm, Bridge };

// Counts the fences of the whole world, in both protocols.
using Round = uint32_t;

// Those who meet in a fence. It has no members if it is the whole world.
struct Group {
  Protocol protocol = Protocol::Wire;
  std::vector<int> members;

  bool is_world() const { return members.empty(); }
  bool operator<(const Group& other) const {
    return std::tie(protocol, members) < std::tie(other.protocol, other.members);
  }
  auto fields() { return std::tie(protocol, members); }
};

// From a node.

// Its first message.
struct Join {
  Settings settings;
  std::string node_list;
  bool keeps_going = false;  // the user wants the step to outlive a rank that dies
  Reach reach = Reach::Sure;
  Manner manner;
  auto fields() { return std::tie(settings, node_list, keeps_going, reach, manner); }
};

struct Vote {
  Need need = Need::Nothing;
  Choice taken = Choice::Open;  // once tasks have started on it
  bool complete = false;        // no later task will change the need
  Messages refusal;
  int exit_code = 1;  // of the refusal
  auto fields() { return std::tie(need, taken, complete, refusal, exit_code); }
};

// What the check has to say about the tasks that started.
struct Findings {
  Messages messages;
  bool of_first_task = false;  // which has said them itself
  auto fields() { return std::tie(messages, of_first_task); }
};

// To be said once for the step.
struct Notice {
  Message message;
  auto fields() { return std::tie(message); }
};

// A task other than the first has called PMI, so the step is more than a shell.
struct Called {};

// Large data travels in pieces of about this size, since each end copies a message several times.
constexpr size_t piece_size = 256 << 10;

struct Contribution {
  enum class Part : uint8_t { Last, Earlier };
  Group group;
  std::string bytes;
  Part part = Part::Last;
  auto fields() { return std::tie(group, bytes, part); }
};

// Whether the node gets large results from its parent. If it no longer does, what it lacks.
struct Feed {
  bool direct = false;
  Round round = 0;
  uint32_t next_piece = 0;
  auto fields() { return std::tie(direct, round, next_piece); }
};

// What a node's ranks are blocked on.
struct Wait {
  enum class For : uint8_t {
    Roster,
    Neighbours,  // other ranks of this node, before the program's first fence
    Fence,
    Reply,
  };
  For what = For::Roster;
  Group group;
  Round round = 0;
  Round since = 0;     // the round in which the waiting program began
  int node = -1;       // that owes the reply
  int wire_rank = -1;  // one rank that waits, for each protocol
  int pmix_rank = -1;
  int ended_neighbour = -1;  // a rank of this node that is awaited, and has ended
  std::vector<int> late;     // this node's ranks that have not come

  bool at_start() const { return since == round; }
  auto fields() {
    return std::tie(what, group, round, since, node, wire_rank, pmix_rank, ended_neighbour, late);
  }
};

// Sent when the wait changes, and regularly while it lasts.
struct Status {
  std::optional<Wait> wait;
  delay::Ticks waited = 0;
  auto fields() { return std::tie(wait, waited); }
};

// A rank's task has ended, or its process has left MPI without finalizing.
struct Departure {
  enum class Of : uint8_t { Process, Task, UnstartedTask };
  int rank = 0;
  Of of = Of::Task;
  std::optional<int> wait_status;
  bool inside_mpi = false;
  Round absent_from = 0;    // the first fence that it has not entered
  bool blocks_pmix = true;  // libpmix goes on without a rank that it has lost, while others remain
  auto fields() { return std::tie(rank, of, wait_status, inside_mpi, absent_from, blocks_pmix); }
};

struct Abort {
  int rank = 0;
  int code = 1;
  auto fields() { return std::tie(rank, code); }
};

// Two processes of one task are starting MPI at once, so there is no telling who belongs together.
struct Clash {
  int rank = 0;
  auto fields() { return std::tie(rank); }
};

struct Bye {
  Presence presence = Presence::TasksEnded;
  std::string cause;
  auto fields() { return std::tie(presence, cause); }
};

// Both ways.

struct NameQuestion {
  enum class Verb : uint8_t { Publish, Unpublish, Lookup, UnpublishAll };
  Verb verb = Verb::Lookup;
  std::string name, port;
  auto fields() { return std::tie(verb, name, port); }
};

// For a rank's PMIx data, which its node has.
struct DataQuestion {
  int rank = 0;
  auto fields() { return std::tie(rank); }
};

using Question = std::variant<NameQuestion, DataQuestion, SizeQuestion, KinDataQuestion,
                              MeetQuestion, RoomQuestion, Burial>;
using Answer = std::optional<std::string>;  // nothing if the request failed

struct Request {
  uint64_t id = 0;
  Question question;
  auto fields() { return std::tie(id, question); }
};

struct Reply {
  uint64_t id = 0;
  Answer answer;
  auto fields() { return std::tie(id, answer); }
};

// From the hub.

struct Decision {
  Choice choice = Choice::Open;
  auto fields() { return std::tie(choice); }
};

// Comes just before the seating, if the node has a parent that can be called.
struct Follow {
  FeedAddress parent;
  auto fields() { return std::tie(parent); }
};

// In place of the seating: each MPI process of the first task is a world of its own.
struct Alone {};

// Whole contributions to a fence of the world, one after another.
struct Piece {
  Round round = 0;
  uint32_t index = 0;
  std::string bytes;
  auto fields() { return std::tie(round, index, bytes); }
};

// All have arrived. The result is that many pieces, and then these bytes.
struct Release {
  Group group;
  uint32_t pieces = 0;
  std::string bytes;
  auto fields() { return std::tie(group, pieces, bytes); }
};

// The step is over, and its message has been given. No more tasks may start.
struct Stop {
  int exit_code = 1;
  std::optional<Reason> reason{};  // none if it is another step of the family that has ended
  auto fields() { return std::tie(exit_code, reason); }
};

// The hub has said this node's findings, so this node's line belongs in syslog.
struct Log {};

using Up = std::variant<Ack, Join, Vote, Seat, Findings, Notice, Called, Contribution, Feed, Status,
                        Departure, Abort, Clash, Bye, Request, Reply, Enrolment, Begun, Mishap>;
using Down = std::variant<Ack, Decision, Follow, Seating, Alone, Piece, Release, Stop, Log, Request,
                          Reply, News>;

// What one node's ranks may put before one fence, and so about the largest frame.
constexpr size_t largest_contribution = 64 << 20;
constexpr size_t frame_limit = 4 * largest_contribution;

}  // namespace mpicheck::exchange
