#include "pmishim/rules/node/brood.hpp"

#include "pmishim/rules/ending.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Brood::dismiss(Serial serial, Child& child) {
  const Stage before = std::exchange(child.stage, Stage::Dismissed);
  if (before != Stage::Dismissed && !child.is_buried) port_.dismiss(serial);
  if (before == Stage::Starting) child.spawn.on_start(std::nullopt);
}

void Brood::hear(const News& news) {
  const auto entry = children_.find(news.serial);
  if (entry == children_.end()) return;
  Child& child = entry->second;
  if (child.stage == Stage::Starting && !news.mishap) {
    child.stage = Stage::Running;
    return child.spawn.on_start(news.world);
  }
  if (child.stage == Stage::Starting) {
    port_.notice(wording::spawn_failed(child.spawn.program, news.mishap->message.sentence));
    dismiss(news.serial, child);
  }
  child.mishap = news.mishap;
  settle();
}

void Brood::bury(Serial serial, int sruns_wait_status, bool all_said_goodbye) {
  Child& child = children_.at(serial);
  child.is_buried = true;
  const std::string& program = child.spawn.program;
  const Departure srun{0, Departure::Of::Task, sruns_wait_status};
  if (child.stage == Stage::Starting) {
    port_.notice(wording::spawn_failed(program, "its srun " + wording::how_it_went(srun)));
    dismiss(serial, child);
  } else if (child.stage == Stage::Running && sruns_wait_status != 0 && !child.mishap) {
    Message message = wording::spawned_step_ended(program, srun);
    if (all_said_goodbye || !child.spawn.parent_is_mpi) {
      port_.notice(wording::as_warning(message));
    } else {
      child.mishap = Mishap{std::move(message), exit_code_for(srun)};
    }
  }
  settle();
}

void Brood::finalize(ProcessId id) {
  for (auto& [serial, child] : children_) {
    if (child.spawn.spawner == id) child.parent = Parent::Finalized;
  }
}

void Brood::hang_up(ProcessId id) {
  for (auto& [serial, child] : children_) {
    if (child.spawn.spawner != id || child.parent != Parent::Inside) continue;
    child.parent = child.spawn.parent_is_mpi ? Parent::Lost : Parent::Finalized;
    if (child.stage == Stage::Starting) dismiss(serial, child);
  }
}

void Brood::crash(int rank) {
  for (auto& [serial, child] : children_) {
    if (child.spawn.rank == rank && child.parent != Parent::Finalized) dismiss(serial, child);
  }
}

void Brood::dismiss_all() {
  for (auto& [serial, child] : children_) dismiss(serial, child);
}

void Brood::tick() {
  for (auto& [serial, child] : children_) child.troubled_for += child.is_troubled() ? 1 : 0;
  settle();
}

void Brood::settle() {
  for (auto entry = children_.begin(); entry != children_.end();) {
    auto& [serial, child] = *entry;
    const bool is_running = child.stage == Stage::Running;
    if (is_running && child.mishap && child.troubled_for >= child.mishap->patience) {
      dismiss(serial, child);
      // After a mere exit, a parent that has come to its own end was not waiting in vain.
      if (child.mishap->patience > 0 && child.parent != Parent::Inside) {
        port_.notice(wording::as_warning(child.mishap->message));
      } else {
        port_.end_parent(child.spawn.spawner, *child.mishap);
      }
    } else if (is_running && child.parent == Parent::Lost && !child.is_buried &&
               child.troubled_for >= delay::left_alone) {
      port_.notice(wording::parent_lost(child.spawn.rank, child.spawn.program));
      dismiss(serial, child);
    }
    const bool may_yet_end_parent = child.stage == Stage::Running && child.mishap;
    entry = child.is_buried && !may_yet_end_parent ? children_.erase(entry) : std::next(entry);
  }
}

bool Brood::needs_ticks() const {
  return any(children_, [](const auto& entry) { return entry.second.is_troubled(); });
}

bool Brood::any_run() const {
  return any(children_, [](const auto& entry) { return !entry.second.is_buried; });
}

}  // namespace mpicheck::rules
