#include "spank/watcher/sighting.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "check/program/triage.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck::watcher {
namespace {

constexpr size_t most_files = 2048;
constexpr size_t most_roots = 64;
constexpr size_t longest_listing = 8 << 20;

std::string link_text(const std::string& path) {
  std::array<char, PATH_MAX> text{};
  const ssize_t size = readlink(path.c_str(), text.data(), text.size());
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

bool serves_ranks(const ElfFile& file) {
  return any(std::array{"MPI_Init", "PMI_Init", "PMI2_Init", "PMIx_Init"},
             [&](const char* symbol) { return file.defines(symbol); });
}

// A library of data alone, such as libicudata, has no code. Nor has a file that is only being read.
void add_needed(std::vector<Object>& objects, const std::vector<Object>& without_code) {
  for (const Object& object : without_code) {
    const auto is_it = [&](const Object& known) { return known.elf == object.elf; };
    const auto needs_it = [&](const Object& user) {
      return any(user.elf->needed(), [&](std::string_view name) { return name == object.name; });
    };
    if (!any(objects, is_it) && any(objects, needs_it)) objects.push_back(object);
  }
}

// Otherwise the loader is still at work, and the next look will see more.
bool is_whole(const std::vector<Object>& objects) {
  return !any(objects, [&](const Object& user) {
    return any(user.elf->needed(), [&](std::string_view needed) {
      return !any(objects, [&](const Object& one) {
        return one.name == needed || base_name(one.path) == base_name(needed);
      });
    });
  });
}

}  // namespace

// Held open, a container's files outlast a program that aborts at once.
std::string Sighter::root_of(const std::string& folder) {
  const std::string space = link_text(folder + "/ns/mnt");
  if (space == link_text("/proc/self/ns/mnt")) return "";
  // An engine changes the root more than once in one namespace.
  Fd root(::open((folder + "/root").c_str(), O_PATH | O_CLOEXEC));
  if (!root || roots_.size() == most_roots) return folder + "/root";
  const std::string identity = space + file_identity(descriptor_path(root.get()));
  return descriptor_path(roots_.try_emplace(identity, std::move(root)).first->second.get());
}

const Object& Sighter::open(const std::string& identity, const std::string& path,
                            const std::string& root) {
  Object& object = files_[identity];
  if (object.elf && object.elf->good()) return object;
  object.path = root + path;
  object.elf = ElfFile::open(object.path);
  object.name = object.elf->soname().empty() ? base_name(path) : object.elf->soname();
  return object;
}

std::optional<Image> Sighter::look_at(pid_t process) {
  const std::string folder = "/proc/" + std::to_string(process);
  const std::string maps = read_file(folder + "/maps", longest_listing).value_or("");
  const std::string variables = read_file(folder + "/environ", longest_listing).value_or("");
  // Read last, it also shows that the process has lived through the other reads.
  const std::string program = link_text(folder + "/exe");
  // Servers hold the same words as their clients, and so does a task that is still our launcher.
  if (is_mpi_launcher(program) || starts_with(base_name(program), "mpi-check")) return std::nullopt;
  const std::string root = root_of(folder);
  if (files_.size() > most_files) files_.clear();

  std::vector<Object> objects(1);
  std::vector<Object> without_code;
  for (const std::string& line : split(maps, "\n")) {
    const size_t slash = line.find('/');
    const Words columns = split(line.substr(0, slash), " ");
    if (slash == std::string::npos || columns.size() < 5) continue;
    const std::string path = line.substr(slash);
    const bool is_code = contains(columns[1], "x");
    if (!is_code && !(contains(base_name(path), ".so") && to_number(columns[2], 16) == 0)) continue;
    const Object& object = open(columns[3] + columns[4] + path, path, root);
    const auto is_known = [&](const Object& known) { return known.elf == object.elf; };
    if (!object.elf->good() || any(objects, is_known)) continue;
    if (!is_code) {
      without_code.push_back(object);
    } else if (path == program) {
      objects[0] = {program, object.path, object.elf};
    } else {
      objects.push_back(object);
    }
  }
  // ldd maps a program and never runs it. Its program is the loader.
  Environment env(split(variables, std::string_view("\0", 1)));
  if (!objects[0].elf || objects[0].elf->defines("_rtld_global") ||
      env.has("LD_TRACE_LOADED_OBJECTS")) {
    return std::nullopt;
  }
  add_needed(objects, without_code);
  const bool has_mpi =
      any(objects, [](const Object& object) { return serves_ranks(*object.elf); }) ||
      may_embed_pmi(*objects[0].elf);
  if (!has_mpi || !is_whole(objects)) return std::nullopt;
  return Image(std::move(objects), std::move(env));
}

}  // namespace mpicheck::watcher
