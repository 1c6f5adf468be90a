#include "check/plan.hpp"

#include <utility>

#include "check/farm.hpp"
#include "check/program/triage.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

class Planner {
 public:
  Planner(const Facts& facts, const Assessment& assessment, const Situation& situation,
          const Ticket& ticket)
      : facts_(facts), assessment_(assessment), situation_(situation), ticket_(ticket) {}

  Plan make() {
    if (may_be_bridged() && !stays_apart()) plan_.offer = offer_for(facts_, situation_);
    plan_.calls_srun = assessment_.route == Route::Srun;
    plan_.need = need();
    if (is_direct() && any(assessment_.findings, [this](auto& one) { return refuses(one); })) {
      return refusal();
    }
    plan_.worse_on_bridge = plan_.need == Need::Slurm && (plan_.offer.empty() || spawns_on_slurm());
    if (plan_.need == Need::Unknown) plan_.on_slurm = plan_.on_bridge = {follows_others()};
    for (const Finding& finding : assessment_.findings) {
      if (!worth_telling(finding)) continue;
      account_on_slurm(finding);
      if (!plan_.offer.empty()) account_on_bridge(finding);
    }
    if (!facts_.is_sure()) {
      extend(plan_.on_call, std::exchange(plan_.on_bridge, {}));
      plan_.on_slurm.clear();
    }
    plan_.command_on_slurm = command_for(plan_.cures);
    plan_.command_on_bridge = command_for(plan_.offer.all_edits());
    return plan_;
  }

 private:
  bool is_direct() const { return facts_.target.sight == Target::Sight::Direct; }

  // A task farm wants its separate copies, whatever the site's default says.
  bool farm() const { return !ticket_.asked && !sign_of_farm_.empty(); }
  // A task with no MPI in sight still follows the step's other programs, whose world it may share.
  bool stays_apart() const { return farm() && (facts_.runtime() != nullptr || ticket_.typed_none); }
  bool repairs() const { return ticket_.mode >= Mode::Fix && !stays_apart(); }
  bool prefers_bridge() const { return plan_.need == Need::Either || plan_.need == Need::Bridge; }

  // Of Slurm's servers, only pmi2 spawns.
  bool spawns_on_slurm() const {
    return !facts_.spawn_call.empty() && assessment_.route == Route::Wire &&
           !situation_.bridge_spawns();
  }

  // Under a type of server that we have not seen run, only a proven mismatch is bridged.
  bool knows_server() const {
    return parse_server(situation_.served) && situation_.server() != Server::CrayShasta;
  }

  bool may_be_bridged() const {
    if (ticket_.mode <= Mode::Warn) return false;
    if (facts_.runtime()) return true;
    return repairs() && assessment_.verdict != Verdict::NotMpi &&
           facts_.target.kind != Target::Kind::Launcher && !assessment_.has(Severity::Error);
  }

  Need need() const {
    if (!may_be_bridged()) return Need::Nothing;
    if (ticket_.is_spawned() && !plan_.offer.empty()) return Need::Bridge;
    if (!facts_.runtime()) {
      if (plan_.offer.empty()) return Need::Slurm;
      if (facts_.image && facts_.image->loader_failed()) return Need::Unknown;
      return ticket_.asked && knows_server() ? Need::Either : Need::Any;
    }
    if (any(assessment_.findings, [this](auto& one) { return refuses_on_call(one); })) {
      return Need::Either;
    }
    if (!repairs() || plan_.offer.empty() || spawns_on_slurm()) return Need::Slurm;
    if (!is_direct()) return need_behind_wrapper();
    if (assessment_.verdict == Verdict::Mismatch) return Need::Bridge;
    if (assessment_.verdict != Verdict::Match || !knows_server()) return Need::Slurm;
    return std::max(ticket_.mode == Mode::Bridge ? Need::Either : Need::Slurm, need_of_match());
  }

  // The bridge is never a must here, since the program may not start at all.
  Need need_behind_wrapper() const {
    const bool is_mismatch = assessment_.verdict == Verdict::Mismatch;
    if (!knows_server()) return is_mismatch && facts_.is_sure() ? Need::Either : Need::Any;
    const bool on_request = ticket_.asked || ticket_.mode == Mode::Bridge;
    const bool is_better = can_be_led() && (is_mismatch || need_of_match() != Need::Slurm);
    if (on_request || is_better) return Need::Either;
    return facts_.is_sure() ? Need::Slurm : Need::Any;
  }

  bool lacks_pmix() const {
    return facts_.runtime() != nullptr && needs_missing_pmix(*facts_.runtime(), situation_);
  }

  bool can_be_led() const {
    const Runtime* runtime = facts_.runtime();
    return runtime != nullptr && !plan_.offer.empty() &&
           runtime->family->steer(*runtime, situation_.installation);
  }

  Need need_of_match() const {
    Need need = Need::Slurm;
    for (const Finding& finding : assessment_.findings) {
      if (finding.repair != Repair::Bridge) continue;
      // A step of several programs runs on plain Slurm, and perhaps as its user meant.
      if (finding.kind == Kind::AppNumber && !ticket_.asked) continue;
      need = std::max(need, finding.severity == Severity::Error ? Need::Bridge : Need::Either);
    }
    return need;
  }

  static bool cured_by_bridge(const Finding& finding) {
    return finding.about_server || finding.kind == Kind::StalePmiVariables;
  }
  bool cured_by_edits(const Finding& finding) const {
    // A preload would reach the wrapper too.
    const bool has_wrapper = !is_direct() && facts_.target.mpi4py.empty();
    const bool preloads = any(finding.edits, [](auto& edit) { return edit.name == "LD_PRELOAD"; });
    return repairs() && finding.repair == Repair::Edit && assessment_.verdict != Verdict::NotMpi &&
           !(has_wrapper && preloads);
  }

  // Where no MPI is in sight, a task that fails leaves no peer waiting; let it fail by itself.
  bool refuses(const Finding& finding) const {
    const bool is_mpi =
        facts_.runtime() != nullptr || (facts_.image && imports_mpi_init(*facts_.target.elf));
    return finding.severity == Severity::Error && is_mpi && ticket_.mode > Mode::Warn && !farm() &&
           !(prefers_bridge() && cured_by_bridge(finding)) && !cured_by_edits(finding);
  }

  // Under strict, a program that may never start is led to the bridge only to be heard starting.
  // That must not spoil a shell, or the other programs of the step.
  bool refuses_on_call(const Finding& finding) const {
    const bool is_one_program = !ticket_.mixed || ticket_.reach == Reach::Meeting;
    return ticket_.mode == Mode::Strict && finding.about_server &&
           finding.severity == Severity::Error && !is_direct() && !facts_.target.hides_edits &&
           !farm() && can_be_led() && is_one_program && !ticket_.terminal && situation_.layout &&
           situation_.layout->tasks() > 1;
  }

  Plan refusal() const {
    Plan plan;
    plan.need = Need::Refusal;
    for (const Finding& finding : assessment_.findings) {
      if (!refuses(finding)) continue;
      Message& message = plan.on_slurm.emplace_back(finding.message(Action::Refused));
      if (repairs() && finding.repair == Repair::Bridge && plan_.offer.empty()) {
        message.evidence.emplace_back(
            lacks_pmix() ? "mpi-check cannot fix this, because it was built without a PMIx library "
                           "that suits the program."
                         : "mpi-check cannot fix this, because it cannot replace the program's "
                           "start-up (PMI) library.");
      }
      if (finding.kind == Kind::MissingLibrary || finding.kind == Kind::BadLibrary) {
        plan.exit_code = 127;
      }
    }
    return plan;
  }

  Words command_for(const Edits& edits) const {
    return letting_through(facts_.command, facts_.target.typed_wrappers, edits);
  }

  Message follows_others() const {
    return {Kind::LibrariesUnknown,
            Severity::Warning,
            "this node could not read the libraries of " + facts_.target.label +
                ", so it starts the program in the same way as the other nodes",
            {facts_.image->unlisted()},
            "Run ldd on the program there, and check the file system that holds its libraries."};
  }

  // Slurm's own message for a failed exec says a bad program or #! line well enough.
  bool worth_telling(const Finding& finding) const {
    return finding.severity != Severity::Info && finding.kind != Kind::BadProgram &&
           facts_.target.missing_interpreter.empty();
  }

  void account_on_slurm(const Finding& finding) {
    if (cured_by_edits(finding)) {
      extend(plan_.cures, finding.edits);
      plan_.on_slurm.push_back(finding.message(Action::Edited));
      return;
    }
    Message& message = plan_.on_slurm.emplace_back(finding.message());
    // It does start, or is not sure to be what starts.
    if (finding.about_server || !is_direct()) message.severity = Severity::Warning;
    if (finding.about_server && assessment_.verdict == Verdict::Mismatch &&
        !sign_of_farm_.empty()) {
      word_for_farm(message, sign_of_farm_);
    }
  }

  // One reason to bridge is enough to tell: the first that nothing else cures, if there is one.
  const Finding* reason_to_bridge() const {
    if (!prefers_bridge() || !repairs() || ticket_.is_spawned()) return nullptr;
    const Finding* lesser = nullptr;
    for (const Finding& finding : assessment_.findings) {
      if (finding.repair == Repair::Bridge) return &finding;
      if (!lesser && cured_by_bridge(finding)) lesser = &finding;
    }
    return ticket_.mode == Mode::Bridge ? nullptr : lesser;
  }

  void account_on_bridge(const Finding& finding) {
    if (refuses_on_call(finding)) plan_.on_call.push_back(finding.message(Action::Refused));
    if (&finding == reason_to_bridge()) plan_.on_bridge.push_back(finding.message(Action::Bridged));
    if (cured_by_bridge(finding)) return;
    const bool edited = cured_by_edits(finding);
    if (edited) extend(plan_.offer.edits, finding.edits);
    plan_.on_bridge.push_back(finding.message(edited ? Action::Edited : Action::Reported));
    if (!is_direct()) plan_.on_bridge.back().severity = Severity::Warning;
  }

  const Facts& facts_;
  const Assessment& assessment_;
  const Situation& situation_;
  const Ticket& ticket_;
  const std::string sign_of_farm_ = sign_of_farm(facts_, assessment_, situation_, ticket_);
  Plan plan_;
};

}  // namespace

Plan make_plan(const Facts& facts, const Assessment& assessment, const Situation& situation,
               const Ticket& ticket) {
  return Planner(facts, assessment, situation, ticket).make();
}

}  // namespace mpicheck
