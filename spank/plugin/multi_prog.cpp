#include "spank/plugin/multi_prog.hpp"

#include "base/text.hpp"

namespace mpicheck::plugin {
namespace {

// The rank list of each command line, as views into the text.
std::vector<std::string_view> rank_lists(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\v\f";
  std::vector<std::string_view> lists;
  bool continued = false;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.empty()) continue;
    const size_t start = line.find_first_not_of(blanks);
    const size_t end = line.find_first_of(blanks, start);
    if (!continued && end != std::string_view::npos && line[start] != '#') {
      lists.push_back(line.substr(start, end - start));
    }
    continued = line.back() == '\\';
  }
  return lists;
}

bool covers(std::string_view list, int rank) {
  return list == "*" || any(split(list, ","), [&](const std::string& range) {
           const Words ends = split(range, "-");
           return !ends.empty() && to_number(ends.front()).value_or(rank + 1) <= rank &&
                  rank <= to_number(ends.back()).value_or(-1);
         });
}

int line_of(const std::vector<std::string_view>& lists, int rank) {
  const auto line = std::find_if(lists.begin(), lists.end(),
                                 [&](std::string_view list) { return covers(list, rank); });
  return static_cast<int>(line - lists.begin());
}

}  // namespace

std::string prefix_commands(std::string_view text, std::string_view program) {
  std::string escaped = " ";
  for (const char letter : program) {
    if (contains(" \t'%\\", {&letter, 1})) escaped += '\\';
    escaped += letter;
  }
  std::string result;
  const char* copied = text.data();
  for (const std::string_view list : rank_lists(text)) {
    result.append(copied, list.data() + list.size()).append(escaped);
    copied = list.data() + list.size();
  }
  return result.append(copied, text.data() + text.size());
}

int command_index(std::string_view text, int rank) {
  return line_of(rank_lists(text), rank);
}

bool is_first_of_its_program(std::string_view text, int rank, size_t word) {
  constexpr int most_lines = 8;
  const auto lists = rank_lists(text);
  const auto program_on = [&](size_t line) {
    if (line >= lists.size()) return std::string();
    const std::string_view rest =
        text.substr(lists[line].data() + lists[line].size() - text.data());
    const Words words = split(rest.substr(0, rest.find('\n')), " \t\r");
    return word < words.size() ? words[word] : "";
  };
  const int own = line_of(lists, rank);
  if (own >= most_lines) return false;
  for (int lower = rank; lower-- > 0;) {
    if (program_on(line_of(lists, lower)) == program_on(own)) return false;
  }
  return true;
}

}  // namespace mpicheck::plugin
