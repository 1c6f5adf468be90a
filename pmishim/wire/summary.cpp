#include "pmishim/wire/summary.hpp"

#include "pmishim/wire/message.hpp"

namespace mpicheck::wire {

std::string summarize(std::string_view bytes) {
  std::string rest(bytes);
  Words parts;
  Message message;
  for (Parsed parsed{};
       (parsed = parse(rest.data(), rest.size(), message)).status == Parsed::Complete;
       rest.erase(0, parsed.size)) {
    std::string& text = parts.emplace_back(message.command);
    for (size_t index = 0; index < message.field_count; ++index) {
      const auto& [name, value] = message.fields[index];
      const bool hidden = one_of(name, {"value", "port", "table", "ring-left", "ring-right"}) ||
                          starts_with_any(name, {"ppval", "argv", "infoval"});
      text.append(" ").append(name).append("=");
      text += hidden ? "(" + std::to_string(value.size()) + " bytes)" : std::string(value);
    }
  }
  return join(parts, "; ");
}

int claimed_rank(std::string_view bytes) {
  std::string copy(bytes);
  Message message;
  const bool whole = parse(copy.data(), copy.size(), message).status == Parsed::Complete;
  return whole ? message.number("pmiid", -1) : -1;
}

}  // namespace mpicheck::wire
