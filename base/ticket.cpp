#include "base/ticket.hpp"

#include "base/record.hpp"

namespace mpicheck {
namespace {
constexpr std::string_view hex_digits = "0123456789abcdef";
}

std::string Ticket::text() const {
  std::string hex;
  for (const char letter : encode(*this)) {
    const auto byte = static_cast<uint8_t>(letter);
    hex += {hex_digits[byte / 16], hex_digits[byte % 16]};
  }
  return hex;
}

std::optional<Ticket> Ticket::parse(std::string_view text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    const auto byte = to_number<uint8_t>(text.substr(at, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  try {
    auto ticket = decode<Ticket>(bytes);
    const std::string tokens = ticket.socket_token + ticket.scratch_token;
    if (ticket.mode > Mode::Bridge || tokens.find_first_not_of(hex_digits) != std::string::npos) {
      return std::nullopt;
    }
    return ticket;
  } catch (const MalformedRecord&) {
    return std::nullopt;
  }
}

}  // namespace mpicheck
