// The steps that a node's ranks have spawned: when a spawn is answered, and who goes with whom.
//
//   Starting ─▶ Running ─▶ Dismissed      each of these ends when the step's srun does
//            ────────────▶
#pragma once

#include "pmishim/rules/node/sessions.hpp"

namespace mpicheck::rules {

class Brood {
 public:
  // The new step's world, or nothing if the spawn has failed.
  using OnStart = std::function<void(std::optional<World>)>;

  struct Spawn {
    ProcessId spawner = 0;
    int rank = 0;
    std::string program;
    bool parent_is_mpi = false;
    OnStart on_start;
  };

  class Port {
   public:
    virtual ~Port() = default;
    virtual void notice(Message message) = 0;
    // Has the step's srun kill it.
    virtual void dismiss(Serial serial) = 0;
    virtual void end_parent(ProcessId spawner, const exchange::Mishap& mishap) = 0;
  };

  explicit Brood(Port& port) : port_(port) {}

  void adopt(Serial serial, Spawn spawn) { children_[serial] = {std::move(spawn)}; }
  void hear(const exchange::News& news);
  void bury(Serial serial, int sruns_wait_status, bool all_said_goodbye);

  // What becomes of the processes that spawned.
  void finalize(ProcessId id);
  void hang_up(ProcessId id);
  void crash(int rank);
  void dismiss_all();

  void tick();
  bool needs_ticks() const;
  bool any_run() const;

 private:
  enum class Stage { Starting, Running, Dismissed };
  enum class Parent { Inside, Finalized, Lost };
  struct Child {
    Spawn spawn;
    Stage stage = Stage::Starting;
    Parent parent = Parent::Inside;
    bool is_buried = false;
    std::optional<exchange::Mishap> mishap;  // until it has had its effect
    delay::Ticks troubled_for = 0;           // since the mishap, or since the parent was lost

    bool is_troubled() const {
      return stage == Stage::Running && (mishap || parent == Parent::Lost);
    }
  };

  void dismiss(Serial serial, Child& child);
  void settle();

  Port& port_;
  std::map<Serial, Child> children_;
};

}  // namespace mpicheck::rules
