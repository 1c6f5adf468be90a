#include "pmishim/agent/spawn/spawner.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "base/socket_owner.hpp"
#include "launch/conversation.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::agent {
namespace {

using namespace exchange;

std::string name_of_programs(const SpawnRequest& request) {
  Words names;
  for (const auto& program : request.programs) {
    const std::string name = program.command.empty() ? "" : printable(program.command[0]);
    if (names.size() < 4 && !has(names, name)) names.push_back(name.substr(0, 256));
  }
  return join(names, " and ");
}

// An MPI's spawn tells the children where the parent waits for them.
bool is_from_mpi(const SpawnRequest& request) {
  const auto has_port = [](const SpawnRequest::Program& program) {
    return any(program.variables,
               [](auto& entry) { return starts_with(entry, "OMPI_PARENT_PORT="); });
  };
  return any(request.preput,
             [](const Pair& pair) { return pair.key == "PARENT_ROOT_PORT_NAME"; }) ||
         any(request.programs, has_port);
}

}  // namespace

void Spawner::refuse(const Pending& spawn, const std::string& cause) {
  context_.node.notice(rules::wording::spawn_failed(spawn.program, cause));
  spawn.parent.on_start(std::nullopt);
}

void Spawner::spawn(Parent parent, pid_t task, SpawnRequest request) {
  const auto spawn =
      std::make_shared<Pending>(Pending{std::move(parent), name_of_programs(request)});
  if (!context_.node.setup().gets_statuses) {
    return refuse(*spawn, "without the plugin, Slurm would kill the children with their parent");
  }
  if (srun_.empty()) return refuse(*spawn, "node " + context_.step().node_name + " has no srun");
  spawn->birth.preput = request.preput;
  spawn->birth.parent_is_mpi = is_from_mpi(request);
  const auto connection = std::make_shared<Fd>(dup(spawn->parent.connection));
  context_.worker.run([this, spawn, task, connection, request = std::move(request),
                       allocation = context_.allocation,
                       node = context_.step().node_name]() -> io::Callback {
    const pid_t peer = holder_of_peers({connection->get()});
    const pid_t process = peer != 0 ? peer : task;
    try {
      spawn->order = Order::from(request, Heritage::of(process), allocation, node);
    } catch (const std::exception& error) {
      return [this, spawn, cause = std::string(error.what())] { refuse(*spawn, cause); };
    }
    return [this, spawn, process] {
      spawners_[spawn->parent.id] = process;
      find_room(spawn);
    };
  });
}

void Spawner::find_room(const std::shared_ptr<Pending>& spawn) {
  Birth& birth = spawn->birth;
  birth.programs = spawn->order.programs;
  birth.parent = {context_.world(), context_.node.alone() ? 0 : spawn->parent.rank};
  birth.protocol = spawn->parent.protocol;
  birth.cpus_per_task = context_.allocation.cpus_per_task;
  birth.first_step = context_.first_step();
  const Directions way = hub_.way_for_children();
  birth.hub_host = way.host;
  birth.hub = way.hub;
  if (encode(birth).size() > Birth::largest) {
    return refuse(*spawn, fmt::format("its commands and variables are over the limit of {} KiB",
                                      Birth::largest >> 10));
  }
  context_.node.ask(spawn->order.room, [this, spawn](const Answer& answer) {
    const auto placement =
        answer ? decode<Placement>(*answer) : Placement{0, {}, "the step is ending"};
    placement.nodes.empty() ? refuse(*spawn, placement.refusal) : start(*spawn, placement);
  });
}

void Spawner::start(Pending& spawn, const Placement& placement) {
  const Serial serial = spawn.birth.serial = placement.serial;
  try {
    if (!reaper_) {
      sigset_t only;
      sigemptyset(&only);
      sigaddset(&only, SIGCHLD);
      child_signals_ = Fd(checked(signalfd(-1, &only, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
      reaper_.emplace(context_.loop, child_signals_.get(), EV_READ, [this] { reap(); }).start();
    }
    const pid_t srun = start_srun(spawn, placement);
    sruns_[serial] = srun;
  } catch (const std::exception& error) {
    context_.node.ask(Burial{serial}, [](const Answer& /*answer*/) {});
    return refuse(spawn, error.what());
  }
  const Parent& parent = spawn.parent;
  context_.node.adopt(
      serial, {parent.id, parent.rank, spawn.program, spawn.birth.parent_is_mpi, parent.on_start});
}

// The plugin puts each task's own command in the place of /bin/false, which is all that a node
// without the plugin runs.
pid_t Spawner::start_srun(const Pending& spawn, const Placement& placement) const {
  std::string hosts;
  for (const int node : placement.nodes) hosts.append(spawn.order.nodes.at(node)).append("\n");
  const Fd host_file = memory_file(hosts);
  const Birth::Program& first = spawn.birth.programs[0];
  const auto first_component = step_env_.find("SLURM_JOB_ID_HET_GROUP_0");
  const std::string job = first_component.value_or(std::to_string(context_.step().job_number));
  Words command = {srun_,
                   "--overlap",
                   "--mpi=none",
                   "--mpi-check=bridge",
                   "--input=none",
                   "--export=ALL",
                   "--wait=0",
                   "--jobid=" + job,
                   fmt::format("--ntasks={}", placement.nodes.size()),
                   "--distribution=arbitrary",
                   "--nodelist=" + descriptor_path(3),
                   "--chdir=/",
                   "--job-name=" + printable(base_name(first.command[0])),
                   "/bin/false"};
  if (first_component) command.insert(command.begin() + 1, "--het-group=0");
  const Heritage& heritage = spawn.order.heritage;
  Environment env = heritage.for_srun(step_env_);
  env.set(handoff::birth, encode_as_text(spawn.birth));
  if (context_.trace) {
    context_.trace(fmt::format("rank {} spawns {} on {}", spawn.parent.rank, spawn.program,
                               join(split(hosts, "\n"), ",")));
  }
  return start_process(command, env, {-1, launch::output_fd, launch::voice_fd, host_file.get()},
                       [&heritage] { heritage.adopt_limits(); });
}

void Spawner::reap() {
  for (signalfd_siginfo signal{}; read(child_signals_.get(), &signal, sizeof signal) > 0;) {
  }
  for (const auto& [serial, srun] : std::map(sruns_)) {
    int status = 0;
    if (waitpid(srun, &status, WNOHANG) == 0) continue;
    sruns_.erase(serial);
    context_.node.child_ended(serial, status);
  }
}

void Spawner::dismiss(Serial serial) const {
  if (const auto srun = sruns_.find(serial); srun != sruns_.end()) kill(srun->second, SIGTERM);
}

}  // namespace mpicheck::agent
