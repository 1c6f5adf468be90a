#include "launch/ticket.hpp"

#include "base/record.hpp"

namespace mpicheck {

std::string Ticket::text() const {
  return encode_as_text(*this);
}

std::optional<Ticket> Ticket::parse(std::string_view text) {
  auto ticket = decode_from_text<Ticket>(text);
  if (!ticket || ticket->mode > Mode::Bridge || ticket->reach > Reach::Meeting) return std::nullopt;
  if (ticket->scope.otherwise > Mode::Warn) return std::nullopt;
  const std::string tokens = ticket->socket_token + ticket->scratch_token;
  return tokens.find_first_not_of(hex_digits) == std::string::npos ? ticket : std::nullopt;
}

Ticket Ticket::from(const Environment& env) {
  return parse(env.find(handoff::task_ticket).value_or(env.get(handoff::ticket)))
      .value_or(Ticket{});
}

}  // namespace mpicheck
