#include "pmishim/agent/links/meeting.hpp"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/record.hpp"
#include "check/site/slurm_files.hpp"
#include "pmishim/agent/socket_hooks.hpp"

namespace mpicheck::agent {
namespace {

constexpr const char* hub_key = "mpi-check.hub";

// Global, because Slurm's own plugins take their symbols from it.
void* load(const std::string& libpmi) {
  void* handle = dlopen(libpmi.c_str(), RTLD_LAZY | RTLD_GLOBAL);
  if (!handle) throw std::runtime_error(dlerror());
  return handle;
}

class Libpmi {
 public:
  explicit Libpmi(const std::string& path) : handle_(load(path)) {
    int spawned = 0;
    call("PMI_Init", &spawned);
    call("PMI_KVS_Get_my_name", store_.data(), static_cast<int>(store_.size()));
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name));
    if (!function || function(arguments...) != 0) {
      throw std::runtime_error(std::string(name) + " failed in Slurm's libpmi");
    }
  }

  void put(const std::string& value) const {
    call("PMI_KVS_Put", store_.data(), hub_key, value.c_str());
    call("PMI_KVS_Commit", store_.data());
  }

  std::string get() const {
    std::array<char, 1024> value{};
    call("PMI_KVS_Get", store_.data(), hub_key, value.data(), static_cast<int>(value.size()));
    return value.data();
  }

 private:
  void* handle_;
  std::array<char, 256> store_{};
};

}  // namespace

Meeting::Meeting(io::Loop& loop, const Step& step, const Environment& env,
                 const Directions& directions, std::function<void(const Directions&)> on_done) {
  Environment posing = env.select({"SLURM_", "SLURMD_", "PATH="});
  posing.set("SLURM_PROCID", std::to_string(step.node));
  posing.set("SLURM_NPROCS", std::to_string(step.layout.nodes()));
  posing.set("SLURM_PMI_RESP_IFHN", address_towards(srun_host(env)));
  // Microseconds that each caller waits for each other one, to spare srun. The default is 500.
  posing.set("PMI_TIME", step.layout.nodes() <= 256 ? "1" : "100");
  auto [ours, theirs] = socket_pair();
  send_all(ours.get(), encode_as_text(directions));
  start_process({"/proc/self/exe", "meet", find_slurm_libpmi(env)}, posing, {theirs.get(), -1, -1});
  io::Channel& child = child_.emplace(loop, std::move(ours));
  child.on_end = [](int /*error*/) {};
  child.read_frames(greeting_limit, [on_done = std::move(on_done)](std::string_view bytes) {
    if (const auto found = decode_from_text<Directions>(unframe<std::string>(bytes))) {
      on_done(*found);
    }
  });
}

int meeting_main(const std::string& libpmi) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "mpi-check-meet");
  const Environment env = Environment::current();
  guard_listeners(PortRange::parse(SlurmConf::load(env).get("SrunPortRange")));
  std::string own(greeting_limit, '\0');
  own.resize(checked(static_cast<int>(recv(STDIN_FILENO, own.data(), own.size(), 0)), "recv"));
  const Libpmi pmi(libpmi);
  const bool is_first = env.get("SLURM_PROCID") == "0";
  if (is_first) pmi.put(own);
  pmi.call("PMI_Barrier");
  return send_all(STDIN_FILENO, frame(is_first ? own : pmi.get())) ? 0 : 1;
}

}  // namespace mpicheck::agent
