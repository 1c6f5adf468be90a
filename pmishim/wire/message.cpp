#include "pmishim/wire/message.hpp"

#include <cstring>

namespace mpicheck::wire {
namespace {

constexpr size_t length_digits = 6;

std::string_view between(const char* start, const char* end) {
  return {start, static_cast<size_t>(end - start)};
}

void add_field(Message& message, std::string_view name, std::string_view value) {
  if (message.command.empty() && (name == "cmd" || name == "mcmd")) {
    message.command = value;
  } else if (message.field_count < message.fields.size()) {
    message.fields[message.field_count++] = {name, value};
  }
}

// Free text comes last and runs to the end of the line.
void read_line(const char* at, const char* end, Message& message) {
  while (at < end) {
    const char* stop = std::find(at, end, ' ');
    const char* equals = std::find(at, stop, '=');
    const std::string_view name = between(at, equals);
    if (name == "value" || name == "message" || name == "error_msg" || name == "port") stop = end;
    if (equals != stop && *equals == '=') add_field(message, name, between(equals + 1, stop));
    at = stop == end ? end : stop + 1;
  }
}

Parsed parse_pmi1(const char* bytes, size_t size, Message& message) {
  const std::string_view text(bytes, std::min(size, longest_message));
  const bool many_lines = starts_with(text, "mcmd=");
  if (!many_lines && !starts_with(text, "cmd=") && !starts_with("cmd=", text) &&
      !starts_with("mcmd=", text)) {
    return {Parsed::Malformed};
  }
  const std::string_view terminator = many_lines ? "\nendcmd\n" : "\n";
  const size_t length = text.find(terminator);
  if (length == std::string_view::npos) {
    return {size >= longest_message ? Parsed::TooLong : Parsed::Incomplete};
  }
  read_line(bytes, std::find(bytes, bytes + length, '\n'), message);
  message.body = {bytes, length};
  return {message.command.empty() ? Parsed::Malformed : Parsed::Complete,
          length + terminator.size()};
}

Parsed parse_pmi2(char* bytes, size_t size, Message& message) {
  if (size < length_digits) return {Parsed::Incomplete};
  // Slurm pads the length on the right, and MPICH on the left.
  const char* first = std::find_if(bytes, bytes + length_digits, [](char c) { return c != ' '; });
  const char* last = std::find(first, const_cast<const char*>(bytes) + length_digits, ' ');
  const auto length = to_number<size_t>(between(first, last));
  if (!length) return {Parsed::Malformed};
  if (*length > longest_message) return {Parsed::TooLong};
  if (size < length_digits + *length) return {Parsed::Incomplete};

  char* const end = bytes + length_digits + *length;
  for (char* at = bytes + length_digits; at < end;) {
    char* const equals = std::find(at, end, '=');
    if (equals == end) return {Parsed::Malformed};
    const std::string_view name = between(at, equals);
    char* kept = equals + 1;
    for (at = kept;; at += *at == ';' ? 2 : 1) {
      if (at == end) return {Parsed::Malformed};
      if (*at == ';' && (at + 1 == end || at[1] != ';')) break;
      *kept++ = *at;
    }
    std::fill(kept, ++at, '\0');
    add_field(message, name, between(equals + 1, kept));
  }
  message.body = {bytes + length_digits, *length};
  return {message.command.empty() ? Parsed::Malformed : Parsed::Complete, length_digits + *length};
}

}  // namespace

std::optional<std::string_view> Message::find(std::string_view name) const {
  for (size_t index = 0; index < field_count; ++index) {
    if (fields[index].name == name) return fields[index].value;
  }
  return std::nullopt;
}

Parsed parse(char* bytes, size_t size, Message& message) {
  if (size == 0) return {Parsed::Incomplete};
  const bool has_length = bytes[0] == ' ' || (bytes[0] >= '0' && bytes[0] <= '9');
  message.version = has_length ? Version::Pmi2 : Version::Pmi1;
  message.command = {};
  message.field_count = 0;
  return has_length ? parse_pmi2(bytes, size, message) : parse_pmi1(bytes, size, message);
}

Writer::Writer(Version version, std::string_view command, std::string_view suffix)
    : version_(version) {
  append(version == Version::Pmi2 ? "      cmd=" : "cmd=");
  append_escaped(command);
  append(suffix);
}

void Writer::move_to(char* memory, size_t capacity) {
  std::memcpy(memory, data(), size_);
  outside_ = memory;
  capacity_ = capacity;
}

void Writer::append(std::string_view text) {
  failed_ |= text.size() > capacity_ - size_;
  if (failed_ || text.empty()) return;
  std::memcpy(data() + size_, text.data(), text.size());
  size_ += text.size();
}

void Writer::append_escaped(std::string_view text) {
  failed_ |= !can_carry(version_, text);
  for (size_t at = 0;
       version_ == Version::Pmi2 && (at = text.find(';')) != std::string_view::npos;) {
    append({text.data(), at + 1});
    append(";");
    text.remove_prefix(at + 1);
  }
  append(text);
}

Writer& Writer::add(std::string_view name, std::string_view value) {
  append(version_ == Version::Pmi2 ? ";" : " ");
  append(name);
  append("=");
  append_escaped(value);
  return *this;
}

Writer& Writer::add(std::string_view name, int64_t value) {
  std::array<char, 24> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  return add(name, between(digits.data(), end));
}

std::string_view Writer::finish() {
  append(version_ == Version::Pmi2 ? ";" : "\n");
  if (failed_) return {};
  if (version_ == Version::Pmi2) {
    std::to_chars(data(), data() + length_digits, size_ - length_digits);
  }
  return {data(), size_};
}

}  // namespace mpicheck::wire
