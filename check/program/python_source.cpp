#include "check/program/python_source.hpp"

#include <utility>

#include "check/program/task_number.hpp"

namespace mpicheck::python {
namespace {

using Kind = Token::Kind;

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  std::vector<Statement> run() {
    if (starts_with(text_, "\xef\xbb\xbf")) at_ = line_start_ = 3;
    while (at_ < text_.size()) {
      const char letter = text_[at_];
      if (letter == '#') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (letter == '\\') {
        at_ = std::min(text_.find('\n', at_), text_.size()) + 1;
      } else if (letter == '\n') {
        line_start_ = ++at_;
        if (depth_ == 0) end_line();
      } else if (letter == '"' || letter == '\'') {
        read_string();
      } else if (is_name_letter(letter)) {
        const size_t start = at_;
        while (at_ < text_.size() && is_name_letter(text_[at_])) ++at_;
        add({Kind::Name, text_.substr(start, at_ - start)}, start);
      } else {
        read_sign(letter);
      }
    }
    end_line();
    return std::move(statements_);
  }

 private:
  struct Block {
    size_t indent;
    bool always;
  };

  void add(Token token, size_t start) {
    if (!std::exchange(in_line_, true)) {
      indent_ = start - line_start_;
      while (!blocks_.empty() && blocks_.back().indent >= indent_) blocks_.pop_back();
    }
    tokens_.push_back(token);
  }

  void read_sign(char letter) {
    const size_t start = at_++;
    if (letter == ' ' || letter == '\t' || letter == '\r') return;
    if (letter == '(' || letter == '[' || letter == '{') ++depth_;
    if ((letter == ')' || letter == ']' || letter == '}') && depth_ > 0) --depth_;
    if (letter == ';') return end_statement();
    if (letter == ':' && depth_ == 0 && opens_block()) return open_block();
    if (contains("=!<>", {&letter, 1}) && text_.substr(at_, 1) == "=") ++at_;
    add({Kind::Sign, text_.substr(start, at_ - start)}, start);
  }

  void read_string() {
    const size_t start = at_;
    const bool has_fields = start > 0 && is_name_letter(text_[start - 1]) && !tokens_.empty() &&
                            one_of(lower(tokens_.back().text), {"f", "fr", "rf"});
    if (has_fields) tokens_.pop_back();
    const std::string triple(3, text_[at_]);
    const std::string_view quote = text_.substr(at_, text_.substr(at_, 3) == triple ? 3 : 1);
    size_t end = at_ + quote.size();
    while (end < text_.size() && text_.substr(end, quote.size()) != quote &&
           (quote.size() == 3 || text_[end] != '\n')) {
      end += text_[end] == '\\' ? 2 : 1;
    }
    end = std::min(end, text_.size());
    const std::string_view body = text_.substr(start + quote.size(), end - start - quote.size());
    at_ = text_.substr(end, 1) == "\n" ? end : end + quote.size();
    add({Kind::String, body}, start);
    for (size_t open = body.find('{'); has_fields && open < body.size();) {
      const size_t close = body.find('}', open);
      for (const std::string_view name : names_in(body.substr(open, close - open))) {
        tokens_.push_back({Kind::Name, name});
      }
      open = body.find('{', close);
    }
  }

  bool opens_block() const {
    return !tokens_.empty() && tokens_[0].kind == Kind::Name &&
           one_of(tokens_[0].text, {"if", "elif", "else", "for", "while", "try", "except",
                                    "finally", "with", "def", "class", "async", "match", "case"});
  }

  bool always() const { return blocks_.empty() || blocks_.back().always; }

  void open_block() {
    const bool is_main = tokens_.size() == 4 && tokens_[1].is("__name__") && tokens_[2].is("==");
    const bool runs = always() && (is_main || tokens_[0].is("try") || tokens_[0].is("with"));
    end_statement();
    blocks_.push_back({indent_, runs});
  }

  void end_statement() {
    if (!tokens_.empty()) statements_.push_back({std::exchange(tokens_, {}), always()});
  }

  void end_line() {
    end_statement();
    in_line_ = false;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  size_t indent_ = 0;
  bool in_line_ = false;
  int depth_ = 0;
  std::vector<Block> blocks_;
  std::vector<Token> tokens_;
  std::vector<Statement> statements_;
};

void read_import(const Statement& statement, std::vector<Import>& imports) {
  std::string from;
  std::string name;
  bool is_alias = false;
  const auto finish = [&] {
    if (!name.empty()) imports.push_back({from + std::exchange(name, ""), statement.always});
    is_alias = false;
  };
  for (size_t index = 1; index < statement.tokens.size(); ++index) {
    const Token& token = statement.tokens[index];
    if (token.is("import")) {
      from = std::exchange(name, "");
      if (!ends_with(from, ".")) from += ".";
    } else if (token.is(",")) {
      finish();
    } else if (token.is("as")) {
      is_alias = true;
    } else if (!is_alias && !token.is("(") && !token.is(")")) {
      name += token.text;
    }
  }
  finish();
}

}  // namespace

std::vector<Statement> parse(std::string_view source) {
  return Parser(source).run();
}

std::vector<Import> imports_in(const std::vector<Statement>& statements) {
  std::vector<Import> imports;
  for (const Statement& statement : statements) {
    const std::vector<Token>& tokens = statement.tokens;
    if (tokens[0].is("import") || tokens[0].is("from")) read_import(statement, imports);
    for (size_t index = 0; index + 2 < tokens.size(); ++index) {
      if (tokens[index].is("import_module") && tokens[index + 2].kind == Kind::String) {
        imports.push_back({std::string(tokens[index + 2].text), false});
      }
    }
  }
  return imports;
}

}  // namespace mpicheck::python
