#include "pmishim/agent/services/name_service.hpp"

#include "base/record.hpp"

namespace mpicheck::agent {
namespace {

using exchange::Subject;
using wire::NameRequest;

constexpr size_t most_names = 1 << 16;

struct Request {
  NameRequest kind = NameRequest::Lookup;
  std::string name, port;
  auto fields() { return std::tie(kind, name, port); }
};

}  // namespace

void NameService::ask(NameRequest request, std::string_view name, std::string_view port,
                      Answer answer) {
  waiting_[++next_id_] = std::move(answer);
  team_.post(0, Subject::NameRequest, next_id_,
             encode(Request{request, std::string(name), std::string(port)}));
}

// One word on success, none on failure.
Words NameService::serve(const std::string& request) {
  const auto [kind, name, port] = decode<Request>(request);
  if (kind == NameRequest::Lookup) return ports_.count(name) > 0 ? Words{ports_[name]} : Words();
  const bool done = kind == NameRequest::Unpublish
                        ? ports_.erase(name) > 0
                        : ports_.size() < most_names && ports_.emplace(name, port).second;
  return done ? Words{""} : Words();
}

void NameService::receive(const exchange::Letter& letter) {
  if (letter.subject == Subject::NameRequest && !letter.returned) {
    team_.post(letter.from, Subject::NameReply, letter.id, encode(serve(letter.bytes)));
  } else if (letter.subject == Subject::NameRequest || !letter.returned) {
    const Words result = letter.returned ? Words() : decode<Words>(letter.bytes);
    if (auto entry = waiting_.extract(letter.id)) {
      entry.mapped()(result.empty() ? std::nullopt : std::optional<std::string_view>(result[0]));
    }
  }
}

}  // namespace mpicheck::agent
