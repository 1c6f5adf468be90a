#include "spank/watcher/start.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "base/record.hpp"
#include "check/program/triage.hpp"

namespace mpicheck::watcher {
namespace {

// One task that runs MPI by itself is no mistake, so the first node with several is watched. Where
// each has one, the second task tells more than the first, which scripts often single out.
int watched_node(const Layout& layout) {
  const auto& counts = layout.tasks_per_node;
  const auto shared =
      std::find_if(counts.begin(), counts.end(), [](int count) { return count > 1; });
  return shared == counts.end() ? 1 : static_cast<int>(shared - counts.begin());
}

}  // namespace

bool has_log_duty(const Brief& brief, const Environment& env, const Step& step) {
  const Ticket& ticket = brief.ticket;
  if (!ticket.syslog) return false;
  if (ticket.mixed || step.layout.tasks() == 1 || step.rank != step.local_ranks.front()) {
    return ticket.speaks;
  }
  return is_opaque(Target::find(brief.command, env)) ? step.node == watched_node(step.layout)
                                                     : ticket.speaks;
}

void watch_if_opaque(Brief brief, const Environment& env, const Step& step, Ledger& ledger) {
  const auto& ranks = step.local_ranks;
  const size_t task = std::find(ranks.begin(), ranks.end(), step.rank) - ranks.begin();
  if (step.node != watched_node(step.layout)) brief.job = Brief::Job::OnlyDraft;
  if (task < Ledger::watched_tasks) ledger.set_watched(task, getpid());
  const bool has_work = brief.job == Brief::Job::Watch || ledger.logbook().is_on_duty();
  if (task > 0 || !has_work || !is_opaque(Target::find(brief.command, env))) return;
  // Not as arguments, where the user's own pgrep and pkill would match them.
  Environment own = env;
  own.set(brief_variable, encode_as_text(brief));
  ledger.set_watcher(
      start_orphan("/proc/self/exe", {process_name}, own, {-1, -1, STDERR_FILENO, ledger.fd()}));
}

}  // namespace mpicheck::watcher
