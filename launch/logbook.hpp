// A step's line for the site's log, from its drafts to its ending. It lives in the ledger, so that
// slurmstepd can finish it however the step ends.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "launch/reason.hpp"

namespace mpicheck {

// A JSON object that says what runs.
struct Draft {
  // Of several, the first that knows most is kept. Proof is of a fault in a running program.
  enum class Knows : uint8_t { Nothing, Command, Mpi, Finding, Proof };
  Knows knows = Knows::Nothing;
  std::string line;
};

// All zeros are its first state. A job can write to it, so nothing that it holds is trusted.
class Logbook {
 public:
  // One node is to write the line by a rule that all know. A node that has found more than that one
  // is named too. A refusal's line comes from the named node alone.
  enum class Duty : uint8_t { None, ByRule, Named, Relieved };
  void take_duty();
  void name() { duty_ = Duty::Named; }
  bool is_on_duty() const { return duty_ == Duty::ByRule || duty_ == Duty::Named; }

  // The callers take turns.
  void keep(const Draft& draft);
  void step_stopped(Reason reason, int exit_code);
  void task_ended(int wait_status);

  // With the ending. Empty if there is no draft.
  std::string line() const;

 private:
  std::atomic<Duty> duty_;
  std::atomic<Draft::Knows> knows_;
  std::atomic<uint8_t> reason_;   // one more than it
  std::atomic<int> exit_code_;    // that we gave the step
  std::atomic<int> wait_status_;  // of the first task that failed
  std::atomic<uint32_t> size_;
  std::array<char, 128 << 10> text_;
};

void write_to_log(const std::string& line);

}  // namespace mpicheck
