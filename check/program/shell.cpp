#include "check/program/shell.hpp"

#include <utility>

namespace mpicheck::shell {
namespace {

using Kind = Word::Part::Kind;

constexpr int deepest_substitution = 8;
constexpr std::string_view name_letters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

bool is_name(std::string_view text) {
  return !text.empty() && text.find_first_not_of(name_letters) == std::string_view::npos;
}

std::optional<Assignment> as_assignment(Word word) {
  if (word.parts.empty() || word.parts[0].kind != Kind::Text || word.parts[0].quoted) return {};
  std::string& first = word.parts[0].text;
  const size_t equals = first.find('=');
  std::string name = first.substr(0, std::min(equals, first.find_first_of("+[")));
  if (equals == std::string::npos || !is_name(name)) return std::nullopt;
  const bool is_plain = name.size() == equals;
  first.erase(0, equals + 1);
  word.written.erase(0, equals + 1);
  if (!is_plain) word.parts.push_back({Kind::Computed, name});
  return Assignment{std::move(name), std::move(word)};
}

class Parser {
 public:
  Parser(std::string_view text, std::vector<Command>& out, int depth, int line)
      : text_(text), out_(out), depth_(depth), line_(line) {}

  void run() {
    while (at_ < text_.size()) {
      const char letter = text_[at_];
      if (skip(" ") || skip("\t") || skip("\\\n")) continue;
      if (letter == '#') {
        take_until('\n');
      } else if (!in_test() && (contains("<>", {&letter, 1}) || is_next("&>"))) {
        read_redirection();
      } else if (is_next("((")) {
        const std::string text(take_nested('(', ')'));
        add_word({{{Kind::Computed, text}}, text});
      } else if (contains("\n;&|()", {&letter, 1})) {
        read_operator();
      } else {
        add_word(read_word());
      }
    }
    finish_command();
  }

 private:
  enum class Expect { Command, Pattern, FunctionName };

  bool is_next(std::string_view text) const { return starts_with(text_.substr(at_), text); }
  std::string_view take(size_t count) {
    const std::string_view taken = text_.substr(at_, count);
    at_ += taken.size();
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    return taken;
  }
  bool skip(std::string_view text) { return is_next(text) && !take(text.size()).empty(); }
  std::string_view take_until(char end) { return take(text_.substr(at_).find(end)); }

  // From an opening bracket to its partner, both included.
  std::string_view take_nested(char open, char close) {
    size_t end = at_;
    for (int level = 0; end < text_.size();) {
      const char letter = text_[end++];
      if (letter == '\\') ++end;
      if (letter == '\'') end = std::min(text_.find('\'', end), text_.size()) + 1;
      level += letter == open ? 1 : 0;
      if (letter == close && --level == 0) break;
    }
    return take(end - at_);
  }

  bool in_test() const { return !command_.words.empty() && command_.words[0].written == "[["; }

  void read_substituted(std::string_view text, int line) {
    const size_t first = out_.size();
    if (depth_ < deepest_substitution) Parser(text, out_, depth_ + 1, line).run();
    for (size_t index = first; index < out_.size(); ++index) {
      out_[index].is_substituted = true;
      if (branch_ != 0) out_[index].branch = branch_;
    }
  }

  Word::Part read_expansion() {
    const int line = line_;
    const size_t start = at_;
    if (skip("`")) {
      read_substituted(take_until('`'), line);
      take(1);
    } else if (take(1); is_next("(")) {
      const std::string_view inner = take_nested('(', ')').substr(1);
      if (!starts_with(inner, "(")) read_substituted(inner.substr(0, inner.size() - 1), line);
    } else if (is_next("{")) {
      std::string_view inner = take_nested('{', '}').substr(1);
      inner = inner.substr(0, inner.size() - 1);
      if (is_name(inner) || one_of(inner, {"@", "*"})) return {Kind::Variable, std::string(inner)};
    } else if (at_ < text_.size() && contains("0123456789@*#?$!-", text_.substr(at_, 1))) {
      return {Kind::Variable, std::string(take(1))};
    } else {
      const std::string name(take(text_.substr(at_).find_first_not_of(name_letters)));
      return name.empty() ? Word::Part{Kind::Text, "$"} : Word::Part{Kind::Variable, name};
    }
    return {Kind::Computed, std::string(text_.substr(start, at_ - start))};
  }

  static void append(Word& word, Word::Part part, bool quoted) {
    part.quoted = quoted;
    Word::Part* last = word.parts.empty() ? nullptr : &word.parts.back();
    if (last && last->kind == Kind::Text && part.kind == Kind::Text && last->quoted == quoted) {
      last->text += part.text;
    } else {
      word.parts.push_back(std::move(part));
    }
  }

  void read_double_quoted(Word& word) {
    if (is_next("\"")) append(word, {}, true);
    while (at_ < text_.size() && !skip("\"")) {
      if (skip("\\\n")) continue;
      if (is_next("$") || is_next("`")) {
        append(word, read_expansion(), true);
        continue;
      }
      if (starts_with_any(text_.substr(at_), {"\\\"", "\\\\", "\\$", "\\`"})) take(1);
      append(word, {Kind::Text, std::string(take(1))}, true);
    }
  }

  Word read_word() {
    const size_t start = at_;
    Word word;
    while (at_ < text_.size()) {
      const std::string_view letter = text_.substr(at_, 1);
      if (letter == "(" && at_ > start && text_[at_ - 1] == '=') {  // an array
        append(word, {Kind::Computed, std::string(take_nested('(', ')'))}, false);
      } else if (contains(in_test() ? " \t\n;&|()" : " \t\n;&|()<>", letter)) {
        break;
      } else if (skip("\\\n")) {
        continue;
      } else if (skip("\\")) {
        append(word, {Kind::Text, std::string(take(1))}, true);
      } else if (skip("'")) {
        append(word, {Kind::Text, std::string(take_until('\''))}, true);
        take(1);
      } else if (skip("\"")) {
        read_double_quoted(word);
      } else if (letter == "$" || letter == "`") {
        append(word, read_expansion(), false);
      } else if (at_ == start && skip("~")) {
        append(word,
               is_next("/") ? Word::Part{Kind::Variable, "HOME"} : Word::Part{Kind::Computed, "~"},
               true);
      } else {
        append(word, {contains("*?", letter) ? Kind::Computed : Kind::Text, std::string(take(1))},
               false);
      }
    }
    word.written = text_.substr(start, at_ - start);
    return word;
  }

  void read_redirection() {
    const bool follows_number = at_ > 0 && contains("0123456789", text_.substr(at_ - 1, 1)) &&
                                !command_.words.empty() && to_number(command_.words.back().written);
    if (follows_number) command_.words.pop_back();
    const std::string_view sign = take(text_.substr(at_).find_first_not_of("<>&|"));
    if (is_next("(")) {
      const int line = line_;
      return read_substituted(take_nested('(', ')').substr(1), line);
    }
    if (sign == "<<") skip("-");
    take(text_.substr(at_).find_first_not_of(" \t"));
    Word word = read_word();
    if (sign == "<<") {
      documents_.emplace_back(word.value().value_or(word.written), npos);
    } else {
      command_.redirections.push_back(std::move(word));
    }
  }

  void read_documents() {
    for (const auto& [end, owner] : std::exchange(documents_, {})) {
      std::string body;
      while (at_ < text_.size()) {
        const std::string_view line = take_until('\n');
        take(1);
        if (trim(line) == end) break;
        body.append(line).append("\n");
      }
      if (owner < out_.size()) out_[owner].redirections.push_back({{{Kind::Computed, body}}, body});
    }
  }

  void read_operator() {
    const bool is_list = is_next("&&") || is_next("||");
    if (expect_ == Expect::Pattern) {
      if (take(1) == ")") expect_ = Expect::Command;
    } else if (in_test() && command_.words.back().written != "]]") {
      take(1);
    } else if (is_next("(") && command_.words.size() == 1) {  // name()
      take_until(')');
      take(1);
      command_ = {};
      starts_function_ = true;
    } else if (is_list) {
      take(2);
      open_list();
    } else {
      const bool ends_case = skip(";;&") || skip(";;") || skip(";&");
      const std::string_view sign = ends_case ? ";" : take(1);
      const bool had_command = finish_command();
      if (ends_case) expect_ = Expect::Pattern;
      if (had_command && contains("\n;&", sign)) in_list_ = false;
      if (sign == "\n") read_documents();
    }
  }

  // The command in front of the first && or || always runs.
  void open_list() {
    const bool was_plain = open_.empty() && !in_list_;
    finish_command();
    if (was_plain) branch_ = line_ + static_cast<int>(out_.size());
    in_list_ = true;
  }

  void open(bool branches) {
    if (branches && !in_list_ && !has(open_, true)) branch_ = line_ + static_cast<int>(out_.size());
    open_.push_back(branches || in_list_);
  }

  // False unless the word is one of the shell's own.
  bool take_keyword(const std::string& word) {
    if (one_of(word, {"fi", "done", "esac", "}"})) {
      if (!open_.empty()) open_.pop_back();
      expect_ = Expect::Command;
    } else if (expect_ != Expect::Command) {
      starts_function_ |= expect_ == Expect::FunctionName;
      if (expect_ == Expect::FunctionName) expect_ = Expect::Command;
    } else if (one_of(word, {"if", "while", "until", "for", "select", "case", "{"})) {
      open(word != "{" || std::exchange(starts_function_, false));
      return !one_of(word, {"for", "select", "case"});
    } else if (word == "function") {
      expect_ = Expect::FunctionName;
    } else {
      return one_of(word, {"then", "else", "elif", "do", "!"});
    }
    return true;
  }

  void add_word(Word word) {
    const bool is_first = command_.words.empty() && command_.assignments.empty();
    if (is_first && take_keyword(word.written)) return;
    if (is_first)
      command_.line =
          line_ - static_cast<int>(std::count(word.written.begin(), word.written.end(), '\n'));
    if (command_.words.size() == 2 && command_.words[0].written == "case") {  // "in"
      finish_command();
      expect_ = Expect::Pattern;
    } else if (auto assignment = command_.words.empty() ? as_assignment(word) : std::nullopt) {
      command_.assignments.push_back(std::move(*assignment));
    } else {
      command_.words.push_back(std::move(word));
    }
  }

  bool finish_command() {
    if (command_.words.empty() && command_.assignments.empty() && command_.redirections.empty()) {
      return false;
    }
    command_.branch = in_list_ || has(open_, true) ? branch_ : 0;
    for (auto& [end, owner] : documents_) owner = std::min(owner, out_.size());
    out_.push_back(std::exchange(command_, {}));
    return true;
  }

  static constexpr size_t npos = std::string_view::npos;

  std::string_view text_;
  std::vector<Command>& out_;
  int depth_;
  int line_;
  size_t at_ = 0;
  Command command_;
  Expect expect_ = Expect::Command;
  std::vector<bool> open_;  // for each open block, whether it is a branch
  bool in_list_ = false;
  bool starts_function_ = false;
  int branch_ = 0;
  std::vector<std::pair<std::string, size_t>> documents_;  // their last lines, and their commands
};

}  // namespace

std::optional<Words> Word::expand(const Environment& known) const {
  Words words;
  bool in_word = false;
  for (const Part& part : parts) {
    const auto text = Word{{part}}.value(known);
    if (!text) return std::nullopt;
    if (part.quoted && !std::exchange(in_word, true)) words.emplace_back();
    for (const char letter : *text) {
      if (part.kind == Kind::Variable && !part.quoted && contains(" \t\n", {&letter, 1})) {
        in_word = false;
        continue;
      }
      if (!std::exchange(in_word, true)) words.emplace_back();
      words.back() += letter;
    }
  }
  return words;
}

std::optional<std::string> Word::value(const Environment& known) const {
  std::string text;
  for (const Part& part : parts) {
    const auto piece = part.kind == Kind::Variable ? known.find(part.text) : part.text;
    if (part.kind == Kind::Computed || !piece) return std::nullopt;
    text += *piece;
  }
  return text;
}

std::vector<Command> parse(std::string_view text) {
  std::string clean;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) != "\r\n") clean += text[at];
  }
  std::vector<Command> commands;
  Parser(clean, commands, 0, 1).run();
  return commands;
}

std::vector<Assignment> lasting_assignments(const Command& command) {
  if (command.words.empty()) return command.assignments;
  std::vector<Assignment> assignments;
  if (one_of(command.words[0].written, {"export", "local", "readonly", "declare", "typeset"})) {
    for (const Word& word : command.words) {
      if (auto assignment = as_assignment(word)) assignments.push_back(std::move(*assignment));
    }
  }
  return assignments;
}

bool is_shell(std::string_view path) {
  return one_of(base_name(path), {"sh", "bash", "dash", "ksh", "zsh"});
}

}  // namespace mpicheck::shell
