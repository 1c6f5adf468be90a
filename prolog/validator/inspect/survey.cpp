// Every MPI program under a folder.
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <set>

#include "check/json.hpp"
#include "check/program/behind.hpp"
#include "check/program/triage.hpp"
#include "prolog/validator/inspect/describe.hpp"
#include "prolog/validator/inspect/subjects.hpp"

namespace mpicheck::validator {
namespace {

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// A line at the foot of a terminal, which makes way for other output.
class Progress {
 public:
  template <typename Describe>
  void show(Describe describe) {
    if (!on_terminal_ || Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(100);
    write_all(STDERR_FILENO, "\r" + describe() + "\x1b[K");
    shown_ = true;
  }
  void print(int fd, const std::string& text) {
    if (std::exchange(shown_, false)) write_all(STDERR_FILENO, "\r\x1b[K");
    write_all(fd, text);
  }

 private:
  using Clock = std::chrono::steady_clock;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0 && Environment::current().get("TERM") != "dumb";
  bool shown_ = false;
  Clock::time_point next_;
};

// Programs that agree in this get the same libraries from their loader.
std::string loader_input(const ElfFile& elf, const std::string& path) {
  Words words = {std::string(elf.interpreter()), std::string(elf.search_path())};
  words.emplace_back(elf.rpath_beats_environment() ? "rpath" : "runpath");
  words.insert(words.end(), elf.needed().begin(), elf.needed().end());
  if (any(words, [](const std::string& word) { return contains(word, "$"); })) {
    words.push_back(dir_name(real_path(path)));
  }
  return join(words, {"\0", 1});
}

bool is_python_script(std::string_view start) {
  return starts_with(start, "#!") && contains(start.substr(0, start.find('\n')), "python");
}

bool speaks_of_mpi(const ElfFile& elf) {
  return may_embed_pmi(elf) || elf.defines("MPI_Init") ||
         any(elf.imports(), [](std::string_view symbol) {
           return starts_with_any(symbol, {"MPI_", "PMI", "PMPI_", "mpi_", "nvshmem"});
         });
}

std::string types_that_work(const Judgement& judgement) {
  Words types;
  for (const auto& [type, assessment] : judgement.outcomes) {
    if (starts_with(type, "pmix_v") && judgement.outcomes.count("pmix") != 0) continue;
    if (assessment.outcome == Outcome::Works) types.push_back(type);
    if (assessment.outcome == Outcome::MayFail) types.push_back(type + "?");
  }
  if (!types.empty()) return join(types, ",");
  for (const Finding& finding : judgement.facts.findings) {
    if (finding.severity == Severity::Error) return fmt::format("[{}]", id_of(finding.kind));
  }
  return judgement.outcomes.empty() ? "unknown" : "no --mpi value";
}

std::string table_row(std::string_view types, std::string_view mpi, std::string_view path) {
  return fmt::format("{:<22} {:<20} {}\n", printable(types), printable(mpi), printable(path));
}

class Survey {
 public:
  explicit Survey(const Premises& premises) : premises_(premises) {}

  ExitStatus run(const std::string& top) {
    // Not by recursion, which would hold a descriptor for each level.
    for (Words folders = {top}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      const Words inner = visit(folder);
      folders.insert(folders.end(), inner.rbegin(), inner.rend());
    }
    progress_.print(STDOUT_FILENO, premises_.options.json ? "" : summary());
    return unread_ > 0 ? undetermined : fine;
  }

 private:
  std::string counts() const {
    return counted(found_, "MPI program") + " among " + counted(files_, "file");
  }

  std::string summary() const {
    std::string text = (found_ > 0 ? "\n" : "") + counts();
    if (unread_ > 0) text += fmt::format("; {} could not be read", counted(unread_, "path"));
    if (needs_legend_) {
      text +=
          ".\nA \"?\" means that the program may fail with that --mpi value. Inspect it to see why";
    }
    return text + ".\n";
  }

  void tell_unread(const std::string& path, const std::string& problem) {
    ++unread_;
    progress_.print(STDERR_FILENO, printable("mpi-check: warning: " + path + " " + problem) + "\n");
  }
  void tell_errno(const std::string& path) {
    tell_unread(path, std::string("cannot be read: ") + strerror(errno));
  }

  // Returns the folders in it. A link to a folder is not followed, so there are no loops.
  Words visit(const std::string& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
    if (!stream) {
      tell_errno(folder);
      return {};
    }
    const std::string prefix = ends_with(folder, "/") ? folder : folder + "/";
    Words folders;
    Words programs;
    for (const dirent* entry = nullptr; errno = 0, (entry = readdir(stream.get())) != nullptr;) {
      if (one_of(entry->d_name, {".", ".."})) continue;
      struct stat status {};
      if (fstatat(dirfd(stream.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT) tell_errno(prefix + entry->d_name);
      } else if (S_ISDIR(status.st_mode)) {
        folders.push_back(prefix + entry->d_name);
      } else {
        ++files_;
        if (S_ISLNK(status.st_mode)) fstatat(dirfd(stream.get()), entry->d_name, &status, 0);
        const bool is_executable = (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
        if (S_ISREG(status.st_mode) && is_executable) programs.push_back(prefix + entry->d_name);
      }
      progress_.show([this] { return counts(); });
    }
    if (errno != 0) tell_errno(folder);
    std::sort(programs.begin(), programs.end());
    for (const std::string& path : programs) {
      examine(path);
      progress_.show([this] { return counts(); });
    }
    std::sort(folders.begin(), folders.end());
    return folders;
  }

  void examine(const std::string& path) {
    // Mapping a file costs several times as much as reading its start.
    const auto start = read_file(path, 128);
    if (!start) return tell_errno(path);
    // With a dot or a slash in front, it is not looked up on PATH.
    const Words command = {starts_with_any(path, {"/", "."}) ? path : "./" + path};
    const Environment& env = premises_.situation.env;
    std::string libraries;
    if (starts_with(*start, ELFMAG)) {
      const auto elf = ElfFile::open(path);
      if (!elf->good() || elf->is_library()) return;
      if (!speaks_of_mpi(*elf)) libraries = loader_input(*elf, path);
      if (without_mpi_.count(libraries) != 0) return;
    } else if (!is_python_script(*start) || find_candidates(command, env).at(0).mpi4py.empty()) {
      return;
    }
    Facts facts = gather(command, env);
    if (facts.runtime() || lacks_its_mpi(facts)) {
      return tell(path, judge(std::move(facts), premises_));
    }
    if (!facts.image) return;
    if (!facts.image->unlisted().empty()) {
      tell_unread(path, "has libraries that could not be listed: " + facts.image->unlisted());
    } else if (!libraries.empty()) {
      without_mpi_.insert(libraries);
    }
  }

  void tell(const std::string& path, const Judgement& judgement) {
    std::string text;
    if (premises_.options.json) {
      nlohmann::json line = json_of(judgement, premises_);
      line["path"] = path;
      text = one_line(line) + "\n";
    } else {
      const Runtime* runtime = judgement.facts.runtime();
      if (found_ == 0) text = table_row("works under --mpi", "runtime", "program");
      const std::string types = types_that_work(judgement);
      needs_legend_ |= contains(types, "?");
      text += table_row(types, runtime ? runtime->title() : "not found", path);
    }
    ++found_;
    progress_.print(STDOUT_FILENO, text);
  }

  const Premises& premises_;
  Progress progress_;
  std::set<std::string> without_mpi_;  // see loader_input
  size_t files_ = 0;
  size_t found_ = 0;
  size_t unread_ = 0;
  bool needs_legend_ = false;
};

}  // namespace

ExitStatus survey(const std::string& folder, const Premises& premises) {
  return Survey(premises).run(folder);
}

}  // namespace mpicheck::validator
