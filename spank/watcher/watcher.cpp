// The watcher's life: look, pause, and leave with the watched tasks or after one warning.
#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <set>

#include "base/process.hpp"
#include "base/record.hpp"
#include "launch/delays.hpp"
#include "spank/watcher/judge.hpp"
#include "spank/watcher/process_tree.hpp"
#include "spank/watcher/sighting.hpp"

namespace mpicheck::watcher {
namespace {

using Clock = std::chrono::steady_clock;

class Watcher {
 public:
  Watcher(const Brief& brief, const Environment& env, const Step& step)
      : judge_(brief, env, step, ledger_),
        node_(step.node_name),
        tasks_(std::min(step.local_ranks.size(), Ledger::watched_tasks)) {}

  void run(Brief::Job job) {
    judge_.draft_command();
    if (job == Brief::Job::OnlyDraft) return;
    if (const auto fault = judge_.fault_in_script()) {
      return judge_.report(*fault, "it is started by " + fault->facts.target.through.at(0));
    }
    const auto born = Clock::now();
    while (const auto task = running_task()) {
      const auto busy_before = processor_time();
      if (look()) return;
      const auto pause = std::max((Clock::now() - born) / delay::looks_per_age,
                                  (processor_time() - busy_before) * delay::rest_per_look);
      ledger_.await_end(
          *task, std::clamp<Clock::duration>(pause, delay::shortest_look, delay::longest_look));
    }
  }

 private:
  static Clock::duration processor_time() { return std::chrono::microseconds(clock()); }

  // If slurmstepd itself is killed, it records no end.
  std::optional<size_t> running_task() const {
    for (size_t task = 0; task < tasks_ && process_state(stepd_) != 'X'; ++task) {
      if (!ledger_.wait_status(task)) return task;
    }
    return std::nullopt;
  }

  // True once there is nothing more to do.
  bool look() {
    for (size_t task = 0; task < tasks_; ++task) {
      const pid_t process = ledger_.watched(task);
      if (process > 0 && known_.insert(task).second) tree_.add_task(task, process);
    }
    tree_.update();
    // All are read before any is judged, since they may be about to abort.
    std::vector<std::pair<size_t, Image>> images;
    for (const auto& [id, process] : tree_.processes()) {
      if (!process.has_changed || faulty_.count(process.task) > 0) continue;
      if (auto image = sighter_.look_at(id)) images.emplace_back(process.task, std::move(*image));
    }
    for (auto& [task, image] : images) {
      const auto fault = judge_.fault_in(std::move(image));
      if (fault) faulty_.insert(task);
      if (!fault || faulty_.size() < std::min<size_t>(tasks_, 2)) continue;
      judge_.report(*fault, fmt::format("it was seen running on node {}", node_));
      return true;
    }
    return false;
  }

  Ledger ledger_{Fd(ledger_fd)};
  Judge judge_;
  std::string node_;
  size_t tasks_;
  pid_t stepd_ = ledger_.creator();
  ProcessTree tree_{ledger_.watched(0)};
  Sighter sighter_;
  std::set<size_t> known_;   // tasks that are in the tree, or were
  std::set<size_t> faulty_;  // tasks in which an MPI reaches no server
};

}  // namespace

int run() try {
  leave_task();
  prctl(PR_SET_NAME, process_name);
  Environment env = Environment::current();
  const auto brief = decode_from_text<Brief>(env.get(brief_variable));
  env.unset(brief_variable);
  const auto step = Step::from(env);
  if (brief && step) Watcher(*brief, env, *step).run(brief->job);
  _exit(0);
} catch (const std::exception&) {
  _exit(1);  // Nothing depends on the watcher, and the job's output is not the place to say so.
}

}  // namespace mpicheck::watcher
