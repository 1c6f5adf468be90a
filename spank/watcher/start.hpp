// The watcher notices through /proc when tasks load an MPI that reaches no server.
// A step has one, on one node. It only ever writes a warning, and drafts for the site's log.
#pragma once

#include "launch/ledger.hpp"
#include "launch/step.hpp"
#include "launch/ticket.hpp"

namespace mpicheck::watcher {

// The watcher is the launcher's own file under this name, so it is in reach in any container.
constexpr const char* process_name = "mpi-check-watcher";
constexpr const char* brief_variable = "MPI_CHECK_WATCH";
constexpr int ledger_fd = 3;

struct Brief {
  Ticket ticket;
  Words command;
  enum class Job : uint8_t { Watch, OnlyDraft } job = Job::Watch;
  auto fields() { return std::tie(ticket, command, job); }
};

// Whether this task's node has the step's line in the site's log. That is the watcher's node where
// there is one, since it learns most.
bool has_log_duty(const Brief& brief, const Environment& env, const Step& step);

// For the launcher of a task that is about to start.
void watch_if_opaque(Brief brief, const Environment& env, const Step& step, Ledger& ledger);

// The watcher's own main function.
int run();

}  // namespace mpicheck::watcher
