#include "launch/unchecked.hpp"

#include <unistd.h>

#include "report/render.hpp"

namespace mpicheck::launch {

Message unchecked(std::string cause) {
  return {Kind::Unchecked, Severity::Warning, std::move(cause), {}, {}, Action::RanUnchecked};
}

void run_unchecked(Ledger* ledger, const Environment& env, bool speaks, const Manner& manner,
                   const std::string& cause) {
  using Stage = Ledger::Stage;
  if (ledger) {
    ledger->take_turn();
    if (ledger->stage() < Stage::Excused) {
      const bool told = excuse_node(ledger->hub(), env, ledger->node(), Presence::NoAgent, cause);
      ledger->set_stage(told ? Stage::Excused : Stage::Unexcused);
    }
    ledger->end_turn();
    if (ledger->stage() == Stage::Excused) return;
  }
  if (speaks) write_all(STDERR_FILENO, render({unchecked(cause)}, manner));
}

}  // namespace mpicheck::launch
