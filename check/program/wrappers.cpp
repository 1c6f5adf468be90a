#include "check/program/wrappers.hpp"

#include <array>

namespace mpicheck {
namespace {

struct Wrapper {
  std::string_view name;
  std::string_view flags;   // options without a value
  std::string_view valued;  // options with one, joined or in the next word
  int operands;             // words between the options and the command
};

// env's -i, -C and -S are absent on purpose: they change too much to look through.
constexpr std::array<Wrapper, 11> wrappers = {{
    {"env", "-0 --null -v --debug", "-u --unset", 0},
    {"nice", "", "-n --adjustment", 0},
    {"nohup", "", "", 0},
    {"numactl", "-l --localalloc -a --all -b --balancing",
     "-C --physcpubind -N --cpunodebind -m --membind -i --interleave -p --preferred -P "
     "--preferred-many",
     0},
    {"taskset", "-c --cpu-list -a --all-tasks", "", 1},
    {"stdbuf", "", "-i -o -e --input --output --error", 0},
    {"time", "-p -v -a -q --portability --verbose --append --quiet", "-f -o --format --output", 0},
    {"timeout", "--preserve-status --foreground -v --verbose", "-k -s --kill-after --signal", 1},
    {"ionice", "-t --ignore", "-c -n --class --classdata", 0},
    {"chrt", "-b -f -i -o -r --batch --fifo --idle --other --rr", "", 1},
    {"setsid", "-w --wait", "", 0},
}};

// Moves `next` past one option. False if it is unknown.
bool take_option(const Wrapper& wrapper, const Words& words, size_t& next, Unwrapped& inner) {
  const size_t first = next;
  const std::string& word = words[next++];
  if (has(split(wrapper.flags, " "), word)) return true;
  if (wrapper.name == "nice" && to_number(word.substr(1))) return true;
  const bool is_long = starts_with(word, "--");
  const std::string option = word.substr(0, is_long ? word.find('=') : 2);
  if (!has(split(wrapper.valued, " "), option)) return false;
  if (option == word && next == words.size()) return false;
  const std::string value =
      option == word ? words[next++] : word.substr(option.size() + (is_long ? 1 : 0));
  if (wrapper.name == "env") {
    inner.edits.push_back(Edit::unset(value));
    inner.spans.emplace_back(first, next);
  }
  return true;
}

// A default is meant to yield to the user's own setting.
Edits overriding(const Edits& edits, const std::string& name) {
  Edits found;
  std::copy_if(edits.begin(), edits.end(), std::back_inserter(found), [&](const Edit& edit) {
    if (edit.kind == Edit::Kind::UnsetPrefix) return starts_with(name, edit.name);
    return edit.kind != Edit::Kind::SetDefault && edit.name == name;
  });
  return found;
}

// One wrapper's own words. It stops touching what we set or unset, and a list that we extend gets
// our item beside the wrapper's.
Words yielding(Words words, const Unwrapped& inner, const Edits& edits) {
  const auto replaces = [](const Edit& edit) {
    return edit.kind != Edit::Kind::Prepend && edit.kind != Edit::Kind::Append;
  };
  Environment wrapped;
  wrapped.apply(inner.edits);
  Environment lists;
  for (size_t index = inner.edits.size(); index-- > 0;) {
    const std::string& name = inner.edits[index].name;
    const Edits ours = overriding(edits, name);
    if (ours.empty()) continue;
    const auto [first, end] = inner.spans[index];
    words.erase(words.begin() + static_cast<ptrdiff_t>(first),
                words.begin() + static_cast<ptrdiff_t>(end));
    if (any(ours, replaces)) continue;
    lists.set(name, wrapped.get(name));
    lists.apply(ours);
  }
  extend(words, lists.entries());
  return words;
}

}  // namespace

std::optional<Unwrapped> unwrap(const Words& command) {
  const auto* const wrapper = std::find_if(wrappers.begin(), wrappers.end(), [&](const auto& one) {
    return one.name == base_name(command[0]);
  });
  if (wrapper == wrappers.end()) return std::nullopt;
  Unwrapped inner;
  size_t next = 1;
  while (next < command.size() && starts_with(command[next], "-") && command[next] != "--") {
    if (!take_option(*wrapper, command, next, inner)) return std::nullopt;
  }
  if (next < command.size() && command[next] == "--") ++next;
  for (; wrapper->name == "env" && next < command.size() && contains(command[next], "="); ++next) {
    const size_t equals = command[next].find('=');
    inner.edits.push_back(
        Edit::set(command[next].substr(0, equals), command[next].substr(equals + 1)));
    inner.spans.emplace_back(next, next + 1);
  }
  for (next += wrapper->operands; next < command.size(); ++next) {
    inner.command.push_back(command[next]);
  }
  return inner;
}

Words letting_through(const Words& command, size_t depth, const Edits& edits) {
  Words result;
  Words rest = command;
  for (; depth > 0; --depth) {
    auto inner = unwrap(rest);
    if (!inner || inner->command.empty()) break;
    rest.resize(rest.size() - inner->command.size());
    extend(result, yielding(rest, *inner, edits));
    rest = std::move(inner->command);
  }
  extend(result, rest);
  return result == command ? Words() : result;
}

bool clears_environment(const Words& command) {
  const auto clears = [](const std::string& first, const std::string& second) {
    return base_name(first) == "env" &&
           (second == "-" || starts_with_any(second, {"-i", "--ignore-env"}));
  };
  return std::adjacent_find(command.begin(), command.end(), clears) != command.end();
}

bool is_mpi_launcher(std::string_view path) {
  const std::string_view file = base_name(path);
  // Distributions add a suffix, as in mpirun.mpich and mpiexec.hydra.
  return one_of(file.substr(0, file.find('.')), {"mpirun",
                                                 "mpiexec",
                                                 "mpirun_rsh",
                                                 "mpiexec_mpt",
                                                 "mpispawn",
                                                 "hydra_pmi_proxy",
                                                 "hydra_bstrap_proxy",
                                                 "pmi_proxy",
                                                 "orterun",
                                                 "orted",
                                                 "oshrun",
                                                 "prterun",
                                                 "prte",
                                                 "prted",
                                                 "prun",
                                                 "palsd",
                                                 "srun",
                                                 "flux",
                                                 "charmrun",
                                                 "mpi-check"});
}

}  // namespace mpicheck
