// `mpi-check report`: counts the lines of the site's log.
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "check/json.hpp"
#include "prolog/validator/commands.hpp"
#include "prolog/validator/report/entry.hpp"

namespace mpicheck::validator {
namespace {

constexpr size_t most_rows = 10;  // of each topic, for people

struct Topic {
  const char* id;
  const char* title;
  bool (*concerns)(const LogEntry& entry);
};

constexpr std::array<Topic, 10> topics = {{
    {"separate-copies", "Ran as separate copies",
     [](const LogEntry& entry) { return entry.action == "ran" && entry.outcome == "runs-alone"; }},
    {"could-not-work", "Were started although they could not work",
     [](const LogEntry& entry) { return entry.action == "ran" && entry.outcome == "fails"; }},
    {"would-be-repaired", "Would be repaired under fix",
     [](const LogEntry& entry) { return entry.would_be("repair"); }},
    {"would-be-refused", "Would be refused under fix",
     [](const LogEntry& entry) { return entry.would_be("refuse"); }},
    {"would-be-warned", "Would only get a warning under fix",
     [](const LogEntry& entry) { return entry.would_be("warn"); }},
    {"not-judged", "Could not be judged, since no MPI program was seen",
     [](const LogEntry& entry) { return entry.verdict == "undetermined"; }},
    {"matched", "Suited their --mpi type and ran on it",
     [](const LogEntry& entry) { return entry.action == "ran" && entry.verdict == "match"; }},
    {"bridged", "Were bridged", [](const LogEntry& entry) { return entry.action == "bridged"; }},
    {"refused", "Were refused", [](const LogEntry& entry) { return entry.action == "refused"; }},
    {"ended", "Were ended by mpi-check after an abort, a crash or a hang",
     [](const LogEntry& entry) {
       return one_of(entry.ending, {"aborted", "crashed", "stuck"});
     }},
}};

// A step may have several lines. Sorting hashes at the end is far quicker than a set of names.
struct Count {
  using Step = std::pair<size_t, size_t>;  // the hashes of its job's ID and of its own
  std::vector<Step> lines;
  size_t jobs = 0;
  size_t steps = 0;

  void finish() {
    std::sort(lines.begin(), lines.end());
    for (size_t index = 0; index < lines.size(); ++index) {
      jobs += index == 0 || lines[index].first != lines[index - 1].first ? 1 : 0;
      steps += index == 0 || lines[index] != lines[index - 1] ? 1 : 0;
    }
  }
};

struct Row {
  std::string user, program;
  Count count;
};

struct Answer {
  Count all;
  std::unordered_map<std::string, Row> by_user_and_program;

  void add(const LogEntry& entry) {
    const std::string_view id = entry.step;
    const std::hash<std::string_view> hash;
    const Count::Step step{hash(id.substr(0, id.find('.'))), hash(id)};
    const auto [row, is_new] = by_user_and_program.try_emplace(entry.user + '\0' + entry.program);
    if (is_new) row->second = {entry.user, entry.program};
    row->second.count.lines.push_back(step);
    all.lines.push_back(step);
  }

  void finish() {
    all.finish();
    for (auto& [key, row] : by_user_and_program) row.count.finish();
  }

  // Those with the most jobs first.
  std::vector<const Row*> rows() const {
    std::vector<const Row*> rows;
    rows.reserve(by_user_and_program.size());
    for (const auto& [key, row] : by_user_and_program) rows.push_back(&row);
    std::sort(rows.begin(), rows.end(), [](const Row* one, const Row* other) {
      return std::tie(other->count.jobs, one->user, one->program) <
             std::tie(one->count.jobs, other->user, other->program);
    });
    return rows;
  }
};

struct Tally {
  size_t lines = 0;
  size_t other_lines = 0;
  std::array<Answer, topics.size()> answers;

  void read(const std::string& path) {
    std::ifstream file;
    if (path != "-") file.open(path);
    std::istream& input = path == "-" ? std::cin : file;
    for (std::string line; std::getline(input, line);) {
      const auto entry = LogEntry::parse(line);
      other_lines += !entry && !trim(line).empty() ? 1 : 0;
      if (entry) add(*entry);
    }
    if (!input.eof()) throw UsageError("cannot read " + path + ": " + strerror(errno));
  }

  void add(const LogEntry& entry) {
    ++lines;
    for (size_t index = 0; index < topics.size(); ++index) {
      if (topics.at(index).concerns(entry)) answers.at(index).add(entry);
    }
  }
};

std::string as_text(const Tally& tally) {
  std::string text = fmt::format("Lines of mpi-check: {}. Other lines: {}.\n\n{:>7} {:>7}\n",
                                 tally.lines, tally.other_lines, "Jobs", "Steps");
  for (size_t index = 0; index < topics.size(); ++index) {
    const Answer& answer = tally.answers.at(index);
    text +=
        fmt::format("{:>7} {:>7}  {}\n", answer.all.jobs, answer.all.steps, topics.at(index).title);
    const auto rows = answer.rows();
    for (size_t row = 0; row < std::min(rows.size(), most_rows); ++row) {
      const auto& [user, program, count] = *rows[row];
      text += fmt::format("{:>7} {:>7}    {:<12} {}\n", count.jobs, count.steps, printable(user),
                          printable(program));
    }
    if (rows.size() > most_rows) {
      text += fmt::format("{:19}and {} more, which --json lists\n", "", rows.size() - most_rows);
    }
  }
  return text;
}

std::string as_json_line(const Tally& tally) {
  nlohmann::json result = {{"lines", tally.lines}, {"other_lines", tally.other_lines}};
  for (size_t index = 0; index < topics.size(); ++index) {
    const Answer& answer = tally.answers.at(index);
    nlohmann::json programs = nlohmann::json::array();
    for (const auto* row : answer.rows()) {
      programs.push_back({{"user", row->user},
                          {"program", row->program},
                          {"jobs", row->count.jobs},
                          {"steps", row->count.steps}});
    }
    result[topics.at(index).id] = {
        {"jobs", answer.all.jobs}, {"steps", answer.all.steps}, {"programs", std::move(programs)}};
  }
  return one_line(result) + "\n";
}

}  // namespace

int report(const Words& files, bool json) {
  if (files.empty() && isatty(STDIN_FILENO) != 0) {
    return usage_error(
        "name a log file, or pipe the log in: journalctl -t mpi-check | mpi-check report");
  }
  std::ios::sync_with_stdio(false);
  Tally tally;
  for (const std::string& path : files.empty() ? Words{"-"} : files) tally.read(path);
  for (Answer& answer : tally.answers) answer.finish();
  if (tally.lines == 0 && tally.other_lines > 0) {
    write_all(STDERR_FILENO,
              "mpi-check: warning: no line of mpi-check was found. The log must be plain text, so "
              "unpack a compressed one with zcat, and use journalctl without -o json.\n");
  }
  write_all(STDOUT_FILENO, json ? as_json_line(tally) : as_text(tally));
  return fine;
}

}  // namespace mpicheck::validator
