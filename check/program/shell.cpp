#include "check/program/shell.hpp"

#include <utility>

namespace mpicheck::shell {
namespace {

using Kind = Word::Part::Kind;

constexpr size_t npos = std::string_view::npos;
constexpr int deepest_substitution = 8;
constexpr size_t deepest_block = 32;
constexpr size_t longest_name = 256;
constexpr std::string_view digits = "0123456789";
constexpr std::string_view name_letters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

bool is_made_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == npos;
}

bool is_name(std::string_view text) {
  return is_made_of(text, name_letters) && !contains(digits, text.substr(0, 1));
}

std::optional<Assignment> as_assignment(Word word) {
  if (word.parts.empty() || word.parts[0].kind != Kind::Text) return std::nullopt;
  std::string& first = word.parts[0].text;
  const size_t equals = first.find('=');
  std::string name = first.substr(0, std::min(equals, first.find_first_of("+[")));
  if (equals == npos || !is_name(name)) return std::nullopt;
  const std::string sign = first.substr(name.size(), equals - name.size());
  first.erase(0, equals + 1);
  word.written.erase(0, word.written.find('=') + 1);
  if (sign == "+") {
    word.parts.insert(word.parts.begin(), {Kind::Variable, name, true});
  } else if (!sign.empty()) {
    word.parts.push_back({Kind::Computed, name});
  }
  return Assignment{std::move(name), std::move(word)};
}

// Whether the shell would make other words of it: [ab], {a,b} or {1..4}.
bool has_pattern(const Word& word) {
  std::string bare;
  for (const Word::Part& part : word.parts) {
    bare += part.kind == Kind::Text && !part.quoted ? part.text : "x";
  }
  const size_t list = std::min(bare.find(',', bare.find('{')), bare.find("..", bare.find('{')));
  return bare.find(']', bare.find('[')) != npos || bare.find('}', list) != npos;
}

// One past the partner of the bracket that `text` starts with.
size_t nested_size(std::string_view text) {
  const std::string_view brackets = starts_with(text, "(") ? "()" : "{}";
  std::string awaited = {brackets[1]};
  size_t at = 1;
  const auto pass = [&](char end) { at = std::min(text.find(end, at), text.size()) + 1; };
  while (at < text.size() && !awaited.empty()) {
    const char before = text[at - 1];
    const char letter = text[at++];
    if (letter == '\\') {
      ++at;
    } else if (letter == awaited.back()) {
      awaited.pop_back();
    } else if (letter == '(' && (before == '$' || awaited.back() == ')')) {
      awaited += ')';
    } else if (letter == '{' && before == '$') {
      awaited += '}';
    } else if (letter == '"') {
      awaited += letter;
    } else if (letter == '\'' && awaited.back() != '"') {
      pass('\'');
    } else if (letter == '#' && awaited.back() == ')' && contains(" \t\n", {&before, 1})) {
      pass('\n');
    }
  }
  return std::min(at, text.size());
}

// The blocks that are open at one place in the text.
class Nesting {
 public:
  enum class Opener { Keyword, Brace, Parenthesis, And, Or };

  bool is_too_deep() const { return open_.size() > deepest_block; }
  bool is_in(Opener opener) const { return !open_.empty() && open_.back().opener == opener; }

  void open(Opener opener, std::optional<Block::Kind> kind, std::string function = "") {
    const int number = ++count_;
    open_.push_back({opener, number, std::nullopt});
    if (kind) open_.back().block = {*kind, number, std::move(function)};
  }
  void close_list() {
    if (is_in(Opener::And) || is_in(Opener::Or)) open_.pop_back();
  }
  void close(Opener opener) {
    close_list();
    if (is_in(opener)) open_.pop_back();
  }
  // In `a && b && c`, c runs only after b, so they share a block.
  void continue_list(Opener opener) {
    if (opener == Opener::And && is_in(opener)) return;
    const bool follows = is_in(Opener::And) || is_in(Opener::Or);
    if (!follows) return open(opener, Block::Kind::Branch);
    open_.back().opener = Opener::Or;
    start_arm();
  }
  void start_arm() {
    if (open_.empty()) return;
    if (auto& block = open_.back().block) block->number = ++count_;
  }
  // After a part of the text that had its own copy.
  void count_on_from(const Nesting& inner) { count_ = inner.count_; }

  void place(Command& command) const {
    for (const Open& open : open_) {
      if (!open.block) continue;
      command.blocks.push_back(*open.block);
      if (command.branch == 0 && open.block->kind != Block::Kind::Subshell) {
        command.branch = open.number;
      }
    }
  }

 private:
  struct Open {
    Opener opener;
    int number;  // its block gets a new one for each arm
    std::optional<Block> block;
  };
  std::vector<Open> open_;
  int count_ = 0;
};

class Parser {
 public:
  Parser(std::string_view text, std::vector<Command>& out) : text_(text), out_(out) {}

  void run() {
    while (at_ < text_.size() && !nesting_.is_too_deep()) {
      const char letter = text_[at_];
      if (skip(" ") || skip("\t") || skip("\\\n")) continue;
      if (is_empty()) command_.line = line_;
      if (letter == '#') {
        take_until('\n');
      } else if (is_next("<(") || is_next(">(")) {
        add_word(read_word());
      } else if (!in_test() && (contains("<>", {&letter, 1}) || is_next("&>"))) {
        read_redirection();
      } else if (is_next("((")) {
        const std::string text(take_nested());
        add_word({{{Kind::Computed, text}}, text});
      } else if (contains("\n;&|()", {&letter, 1})) {
        read_operator();
      } else if (Word word = read_word(); !is_descriptor(word)) {
        add_word(std::move(word));
      }
    }
    finish_command();
  }

 private:
  using Opener = Nesting::Opener;
  enum class Expect { Command, Pattern, FunctionName };
  struct Document {
    std::string last_line;
    bool drops_tabs = false;
    size_t owner = npos;  // its command
  };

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
  std::string_view take_nested() { return take(nested_size(text_.substr(at_))); }
  std::string_view take_inside() {
    const std::string_view inside = take_nested().substr(1);
    return inside.substr(0, inside.size() - 1);
  }
  // Up to a quote that no backslash precedes, which is dropped.
  std::string_view take_escaped(char quote) {
    size_t end = at_;
    while (end < text_.size() && text_[end] != quote) end += text_[end] == '\\' ? 2 : 1;
    const std::string_view taken = take(end - at_);
    take(1);
    return taken;
  }

  bool is_empty() const {
    return command_.words.empty() && command_.assignments.empty() && command_.redirections.empty();
  }
  bool in_test() const {
    const auto& words = command_.words;
    return !words.empty() && words[0].written == "[[" && words.back().written != "]]";
  }
  // The 2 of 2>file.
  bool is_descriptor(const Word& word) const {
    return is_made_of(word.written, digits) && !in_test() && (is_next("<") || is_next(">"));
  }

  void read_substituted(std::string_view text, int line) {
    if (depth_ == deepest_substitution) return;
    Parser inner(text, out_);
    inner.depth_ = depth_ + 1;
    inner.line_ = line;
    inner.nesting_ = nesting_;
    inner.nesting_.open(Opener::Parenthesis, Block::Kind::Subshell);
    inner.run();
    nesting_.count_on_from(inner.nesting_);
  }

  Word::Part read_expansion() {
    const int line = line_;
    const size_t start = at_;
    if (skip("`")) {
      read_substituted(take_escaped('`'), line);
    } else if (take(1); is_next("(")) {
      const std::string_view inner = take_inside();
      if (!starts_with(inner, "(")) read_substituted(inner, line);
    } else if (is_next("{")) {
      const std::string inner(take_inside());
      if (is_made_of(inner, name_letters) || one_of(inner, {"@", "*"})) {
        return {Kind::Variable, inner};
      }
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
    while (skip("\\\n")) continue;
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

  // At the start of a word, and in an assignment's list of folders.
  bool is_at_tilde(const Word& word, size_t start) const {
    if (!is_next("~")) return false;
    const std::string_view before = text_.substr(start, at_ - start);
    if (before.empty()) return true;
    const size_t equals = before.substr(0, longest_name).find('=');
    return !word.parts.empty() && !word.parts.back().quoted && equals != npos &&
           is_name(before.substr(0, equals)) &&
           (equals + 1 == before.size() || before.back() == ':');
  }

  Word::Part read_tilde() {
    take(1);
    const bool is_alone = contains("/: \t\n;&|()<>", text_.substr(at_, 1));
    return is_alone ? Word::Part{Kind::Variable, "HOME"} : Word::Part{Kind::Computed, "~"};
  }

  Word read_word() {
    const size_t start = at_;
    Word word;
    while (at_ < text_.size()) {
      const std::string_view letter = text_.substr(at_, 1);
      if (letter == "(" && at_ > start && contains("=@!+*?", text_.substr(at_ - 1, 1))) {
        append(word, {Kind::Computed, std::string(take_nested())}, false);  // array or pattern
      } else if (letter == "$" || letter == "`" || is_next("<(") || is_next(">(")) {
        read_dollar(word);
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
      } else if (is_at_tilde(word, start)) {
        append(word, read_tilde(), true);
      } else {
        append(word, {contains("*?", letter) ? Kind::Computed : Kind::Text, std::string(take(1))},
               false);
      }
    }
    word.written = text_.substr(start, at_ - start);
    return word;
  }

  // Outside double quotes, where $'...' and $"..." are quotes too.
  void read_dollar(Word& word) {
    if (skip("$'")) {
      const std::string text(take_escaped('\''));
      append(word, {contains(text, "\\") ? Kind::Computed : Kind::Text, text}, true);
    } else if (skip("$\"")) {
      read_double_quoted(word);
    } else {
      append(word, read_expansion(), false);
    }
  }

  void read_redirection() {
    const std::string_view sign = take(text_.substr(at_).find_first_not_of("<>&|"));
    const bool drops_tabs = sign == "<<" && skip("-");
    while (skip(" ") || skip("\t") || skip("\\\n")) continue;
    Word word = read_word();
    if (sign == "<<") {
      documents_.push_back({word.value().value_or(word.written), drops_tabs});
    } else {
      command_.redirections.push_back(std::move(word));
    }
  }

  void read_documents() {
    for (const Document& document : std::exchange(documents_, {})) {
      std::string body;
      while (at_ < text_.size()) {
        if (document.drops_tabs) take(text_.substr(at_).find_first_not_of('\t'));
        const std::string_view line = take_until('\n');
        take(1);
        if (line == document.last_line) break;
        body.append(line).append("\n");
      }
      if (document.owner == npos) continue;
      out_[document.owner].redirections.push_back({{{Kind::Computed, body}}, body});
    }
  }

  void read_operator() {
    if (skip("\n")) {
      if (!in_test()) finish_command();
      if (!awaits_command_ && !in_test()) nesting_.close_list();
      read_documents();
    } else if (expect_ == Expect::Pattern) {
      if (take(1) == ")") expect_ = Expect::Command;
    } else if (in_test()) {
      take(1);
    } else if (is_next("(")) {
      read_parenthesis();
    } else {
      finish_command();
      read_separator();
    }
  }

  void read_parenthesis() {
    take(1);
    take(text_.substr(at_).find_first_not_of(" \t"));
    if (skip(")")) {  // name()
      if (!command_.words.empty()) function_ = command_.words[0].written;
      command_ = {};
      return;
    }
    finish_command();
    open_body(Opener::Parenthesis, Block::Kind::Subshell);
  }

  void read_separator() {
    awaits_command_ = is_next("&&") || is_next("|");
    command_.reads_pipe = is_next("|") && !is_next("||");
    if (is_next("&") && !is_next("&&") && !out_.empty()) out_.back().in_background = true;
    if (skip("&&")) {
      nesting_.continue_list(Opener::And);
    } else if (skip("||")) {
      nesting_.continue_list(Opener::Or);
    } else if (skip(")")) {
      nesting_.close(Opener::Parenthesis);
    } else if (skip(";;&") || skip(";;") || skip(";&")) {
      nesting_.close_list();
      nesting_.start_arm();
      expect_ = Expect::Pattern;
    } else if (!skip("|&") && take(1) != "|") {
      nesting_.close_list();
    }
  }

  void open_body(Opener opener, std::optional<Block::Kind> kind) {
    if (!function_.empty()) kind = Block::Kind::Function;
    nesting_.open(opener, kind, std::exchange(function_, "").substr(0, longest_name));
  }

  // False unless the word is one of the shell's own.
  bool take_keyword(const std::string& word) {
    if (expect_ == Expect::FunctionName) {
      function_ = word;
      expect_ = Expect::Command;
    } else if (word == "esac" ||
               (expect_ == Expect::Command && one_of(word, {"fi", "done", "}"}))) {
      nesting_.close(word == "}" ? Opener::Brace : Opener::Keyword);
      expect_ = Expect::Command;
    } else if (expect_ == Expect::Pattern) {
      return true;
    } else if (word == "{") {
      open_body(Opener::Brace, std::nullopt);
    } else if (one_of(word, {"if", "while", "until", "for", "select", "case"})) {
      open_body(Opener::Keyword, Block::Kind::Branch);
      return !one_of(word, {"for", "select", "case"});
    } else if (one_of(word, {"else", "elif"})) {
      nesting_.start_arm();
    } else if (word == "function") {
      expect_ = Expect::FunctionName;
    } else {
      return one_of(word, {"then", "do", "!"});
    }
    return true;
  }

  // Bash's own `time` can stand before a block, and `for NAME` needs no semicolon.
  bool starts_anew_at(const std::string& word) const {
    const auto& words = command_.words;
    if (words.size() == 1 && words[0].written == "time") {
      return one_of(word, {"{", "if", "for", "while", "until", "case"});
    }
    return words.size() == 2 && words[0].written == "for" && word == "do";
  }

  void add_word(Word word) {
    awaits_command_ = false;
    if (starts_anew_at(word.written)) {
      const int line = command_.line;
      finish_command();
      command_.line = line;
    }
    if (is_empty() && take_keyword(word.written)) return;
    const bool may_assign = command_.words.empty() && !word.parts.empty() && !word.parts[0].quoted;
    if (command_.words.size() == 2 && command_.words[0].written == "case") {  // "in"
      finish_command();
      expect_ = Expect::Pattern;
    } else if (auto assignment = may_assign ? as_assignment(word) : std::nullopt) {
      command_.assignments.push_back(std::move(*assignment));
    } else {
      command_.words.push_back(std::move(word));
    }
  }

  void finish_command() {
    if (is_empty()) return;
    command_.is_substituted = depth_ > 0;
    nesting_.place(command_);
    for (auto it = documents_.rbegin(); it != documents_.rend() && it->owner == npos; ++it) {
      it->owner = out_.size();
    }
    out_.push_back(std::exchange(command_, {}));
  }

  std::string_view text_;
  std::vector<Command>& out_;
  int depth_ = 0;
  int line_ = 1;
  size_t at_ = 0;
  Command command_;
  Expect expect_ = Expect::Command;
  Nesting nesting_;
  bool awaits_command_ = false;  // after &&, || or |, where a new line ends nothing
  std::string function_;         // the name of one whose body comes next
  std::vector<Document> documents_;
};

}  // namespace

std::optional<Words> Word::expand(const Environment& known) const {
  if (has_pattern(*this)) return std::nullopt;
  Words words;
  bool in_word = false;
  for (const Part& part : parts) {
    const auto text = Word{{part}}.value(known);
    const bool splits = part.kind == Kind::Variable && !part.quoted;
    if (!text || (splits && text->find_first_of("*?[") != npos)) return std::nullopt;
    if (part.quoted && !std::exchange(in_word, true)) words.emplace_back();
    for (const char letter : *text) {
      if (splits && contains(" \t\n", {&letter, 1})) {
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
  Parser(clean, commands).run();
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
