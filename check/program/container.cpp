#include "check/program/container.hpp"

namespace mpicheck {
namespace {

using Engine = ContainerCommand::Engine;

struct Options {
  std::string_view flags;   // without a value, or with one only after "="
  std::string_view valued;  // with one, joined or in the next word
};

constexpr Options before_apptainers_verb = {
    "-d -q -s -v --debug --nocolor --quiet --silent --verbose", "-c --config"};

// Those of Apptainer 1.4, and the few that SingularityCE adds.
constexpr Options after_apptainers_verb = {
    "-C -c -e -f -i -n -p -u -w --allow-setuid --cleanenv --compat --contain --containall "
    "--disable-cache --docker-login --fakeroot --ipc --keep-privs --net --no-compat --no-eval "
    "--no-home --no-https --no-init --no-oci --no-pid --no-privs --no-umask --nv --nvccli --oci "
    "--oom-kill-disable --passphrase --pid --rocm --sharens --unsquash --userns --uts --writable "
    "--writable-tmpfs",
    "-B -H -S -W -o --add-caps --app --apply-cgroups --authfile --bind --blkio-weight "
    "--blkio-weight-device --cpu-shares --cpus --cpuset-cpus --cpuset-mems --cwd --device --dns "
    "--docker-host --drop-caps --env --env-file --fusemount --home --hostname --memory "
    "--memory-reservation --memory-swap --mount --netns-path --network --network-args --no-mount "
    "--overlay --pem-path --pids-limit --pwd --scratch --security --workdir"};

constexpr Options of_charliecloud = {
    "-W -j -q -t -v -w --ch-ssh --env-no-expand --home --join --no-home --no-passwd --private-tmp "
    "--quiet --seccomp --set-env --set-env0 --unsafe --verbose --write --write-fake",
    "-b -c -g -m -s -u --bind --cd --gid --join-ct --join-pid --join-tag --mount --storage --uid "
    "--unset-env"};

// How many words an option takes up. Nothing if it is unknown.
std::optional<size_t> option_length(const std::string& word, const Options& options) {
  const Words flags = split(options.flags, " ");
  const Words valued = split(options.valued, " ");
  if (starts_with(word, "--")) {
    if (contains(word, "=") || has(flags, word)) return 1;
    return has(valued, word) ? std::optional<size_t>(2) : std::nullopt;
  }
  for (size_t letter = 1; letter < word.size(); ++letter) {
    const std::string option = {'-', word[letter]};
    if (has(valued, option)) return letter + 1 == word.size() ? 2 : 1;
    if (!has(flags, option)) return std::nullopt;
  }
  return 1;
}

// The first word from `next` on that is no option; past the end if that cannot be told.
size_t skip_options(const Words& command, size_t next, const Options& options) {
  while (next < command.size() && starts_with(command[next], "-")) {
    if (command[next] == "--") return next + 1;
    next += option_length(command[next], options).value_or(command.size());
  }
  return next;
}

// After `run` the image's own script gets the words, and need not take them for a command.
size_t apptainers_program(const Words& command, size_t engine_word) {
  const size_t verb = skip_options(command, engine_word + 1, before_apptainers_verb);
  if (verb >= command.size() || command[verb] != "exec") return command.size();
  return skip_options(command, verb + 1, after_apptainers_verb) + 1;
}

// Its options may stand on both sides of the image.
size_t charlieclouds_program(const Words& command, size_t engine_word) {
  const size_t image = skip_options(command, engine_word + 1, of_charliecloud);
  return skip_options(command, image + 1, of_charliecloud);
}

std::optional<Engine> engine_named(std::string_view name) {
  if (one_of(name, {"apptainer", "singularity"})) return Engine::Apptainer;
  if (name == "ch-run") return Engine::Charliecloud;
  if (one_of(name, {"podman", "podman-hpc", "docker", "enroot", "shifter", "sarus"})) {
    return Engine::Other;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ContainerCommand> find_container(const Words& command) {
  for (size_t index = 0; index < command.size(); ++index) {
    const auto engine = engine_named(base_name(command[index]));
    if (!engine) continue;
    size_t program = command.size();
    if (engine == Engine::Apptainer) program = apptainers_program(command, index);
    if (engine == Engine::Charliecloud) program = charlieclouds_program(command, index);
    return {{*engine, index, program < command.size() ? std::optional(program) : std::nullopt}};
  }
  return std::nullopt;
}

}  // namespace mpicheck
