#include "check/batch/variables.hpp"

#include <stdexcept>
#include <utility>

namespace mpicheck::batch {
namespace {

using Part = shell::Word::Part;

// Also the kernel's limit. A few lines that double a value would otherwise fill the memory.
constexpr size_t longest_value = 128 << 10;
constexpr size_t most_copied = 256 << 20;

bool is_all_parameters(const shell::Word& word) {
  return one_of(word.written, {"\"$@\"", "\"${@}\"", "$@", "${@}", "$*"});
}

}  // namespace

Arguments known_arguments(const Words& words) {
  Arguments arguments;
  for (const std::string& word : words) arguments.push_back({word});
  return arguments;
}

Words texts_of(const Arguments& arguments) {
  Words texts;
  for (const Argument& argument : arguments) texts.push_back(argument.text);
  return texts;
}

Variables::Variables(const Environment& inherited) {
  for (const std::string& entry : inherited.entries()) {
    const size_t equals = entry.find('=');
    variables_[entry.substr(0, equals)] = {entry.substr(equals + 1), true};
  }
}

std::optional<Variables::Value> Variables::look_up(const std::string& name) const {
  if (const auto number = to_number<size_t>(name)) {
    if (!parameters_ || *number == 0 || *number > parameters_->size()) return std::nullopt;
    const Argument& parameter = parameters_->at(*number - 1);
    return parameter.known ? std::optional(Value{parameter.text}) : std::nullopt;
  }
  const auto found = variables_.find(name);
  if (found == variables_.end()) return std::nullopt;
  const auto& [value, exported, doubted_at] = found->second;
  if (!value && doubted_at == 0) return std::nullopt;
  return Value{value.value_or(""), doubted_at};
}

std::optional<std::string> Variables::find(const std::string& name) const {
  const auto value = look_up(name);
  return value && value->doubted_at == 0 ? std::optional(value->text) : std::nullopt;
}

// Of what is computed, only $(pwd), ${NAME:-text} and ${NAME:+text} are known.
std::optional<Variables::Value> Variables::value_of(const Part& part) const {
  const std::string& text = part.text;
  if (part.kind == Part::Kind::Text) return Value{text};
  if (part.kind == Part::Kind::Variable) return look_up(text);
  if (one_of(text, {"$(pwd)", "`pwd`"})) return look_up("PWD");
  const size_t colon = text.find(':');
  if (!starts_with(text, "${") || colon == std::string::npos || colon + 3 > text.size() ||
      !contains("-+", text.substr(colon + 1, 1))) {
    return std::nullopt;
  }
  const std::string name = text.substr(2, colon - 2);
  const auto own = look_up(name);
  if (!own && (to_number(name) ? !parameters_ || to_number<size_t>(name) <= parameters_->size()
                               : starts_with(name, "SLURM_"))) {
    return std::nullopt;  // It may well be set when the job runs.
  }
  Value value = own.value_or(Value{});
  if (value.text.empty() != (text[colon + 1] == '-')) return value;
  const std::string other = text.substr(colon + 2, text.size() - colon - 3);
  const auto commands = shell::parse("_=" + other);
  if (commands.size() != 1 || !commands[0].words.empty() || commands[0].assignments.size() != 1) {
    return std::nullopt;
  }
  const auto chosen =
      commands[0].assignments[0].value.value(Environment({name + "=" + value.text}));
  if (!chosen) return std::nullopt;
  return Value{*chosen, value.doubted_at};
}

std::optional<Words> Variables::expand(shell::Word word) const {
  Environment values;
  size_t size = 0;
  for (Part& part : word.parts) {
    if (part.kind == Part::Kind::Text) continue;
    const auto value = value_of(part);
    if (!value || value->doubted_at != 0) return std::nullopt;
    size += value->text.size();
    if (size > longest_value) return std::nullopt;
    part.kind = Part::Kind::Variable;
    values.set(part.text, value->text);
  }
  return word.expand(values);
}

Arguments Variables::expand(const std::vector<shell::Word>& words) const {
  constexpr size_t most_arguments = 4096;
  Arguments arguments;
  for (const shell::Word& word : words) {
    if (arguments.size() > most_arguments) {
      arguments.push_back({word.written, false});
      break;
    }
    if (parameters_ && is_all_parameters(word)) {
      extend(arguments, *parameters_);
    } else if (const auto expanded = expand(word)) {
      extend(arguments, known_arguments(*expanded));
    } else {
      arguments.push_back({word.written, false});
    }
  }
  return arguments;
}

void Variables::count_copy(size_t bytes) {
  copied_ += bytes;
  if (copied_ > most_copied) throw std::length_error("its variables come to more than 256 MiB");
}

Environment Variables::exported() {
  Words entries;
  for (const auto& [name, variable] : variables_) {
    if (!variable.exported || !variable.value) continue;
    count_copy(sizeof(std::string) + entries.emplace_back(name + "=" + *variable.value).size());
  }
  return Environment(std::move(entries));
}

std::map<std::string, int> Variables::doubts() const {
  std::map<std::string, int> lines;
  for (const auto& [name, variable] : variables_) {
    if (variable.exported && variable.doubted_at != 0) lines[name] = variable.doubted_at;
  }
  return lines;
}

Variables::Variable& Variables::change(const std::string& name, int line) {
  Variable& variable = variables_[name];
  if (undo_.empty()) return variable;
  Change& made = undo_.back().try_emplace(name, Change{variable}).first->second;
  made.line = std::max(made.line, line);
  return variable;
}

void Variables::set(const std::string& name, const std::optional<std::string>& value, int line) {
  Variable& variable = change(name, line);
  if (value) variable.value = value;
  if (value) count_copy(value->size());
  variable.doubted_at = value ? 0 : line;
}

void Variables::assign(const shell::Assignment& assignment, int line) {
  Value whole;
  for (const Part& part : assignment.value.parts) {
    auto value = value_of(part);
    // As in LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH.
    if (!value && part.kind == Part::Kind::Variable && part.text == assignment.name) {
      value.emplace();
    }
    if (!value || whole.text.size() + value->text.size() > longest_value) {
      return set(assignment.name, std::nullopt, line);
    }
    whole.text += value->text;
    whole.doubted_at = std::max(whole.doubted_at, value->doubted_at);
  }
  set(assignment.name, whole.text, line);
  variables_[assignment.name].doubted_at = whole.doubted_at;
}

std::optional<Arguments> Variables::replace_parameters(std::optional<Arguments> parameters) {
  return std::exchange(parameters_, std::move(parameters));
}

void Variables::leave_block(shell::Block::Kind kind) {
  const auto changes = std::move(undo_.back());
  undo_.pop_back();
  for (const auto& [name, made] : changes) {
    const Variable after = std::exchange(variables_[name], made.before);
    if (kind == shell::Block::Kind::Subshell) continue;
    if (after.exported) mark_exported(name);
    if (after.value != made.before.value || after.doubted_at != made.before.doubted_at) {
      set(name, std::nullopt, made.line);
    }
  }
}

}  // namespace mpicheck::batch
