#include "pmishim/wire/spawn_reader.hpp"

#include <utility>

namespace mpicheck::wire {
namespace {

// Far more than the agent accepts, so that the refusal can name that limit.
constexpr size_t most_bytes = 16 * Birth::largest;

}  // namespace

std::string* SpawnReader::take(std::string_view name, std::string_view value) {
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);  // The numbered come in order.
  const auto keep = [value](std::string& place) { return &(place = value); };
  if (one_of(name, {"mcmd", "subcmd"})) request_.programs.emplace_back().command.emplace_back();
  if (one_of(name, {"ppkey", "preput_key_"})) return keep(request_.preput.emplace_back().key);
  if (one_of(name, {"ppval", "preput_val_"}) && !request_.preput.empty()) {
    return keep(request_.preput.back().value);
  }
  if (request_.programs.empty()) return nullptr;
  SpawnRequest::Program& program = request_.programs.back();
  if (one_of(name, {"execname", "subcmd"})) return keep(program.command[0]);
  if (one_of(name, {"arg", "argv"})) return keep(program.command.emplace_back());
  if (one_of(name, {"info_key_", "infokey"})) return keep(program.keys.emplace_back().key);
  if (one_of(name, {"info_val_", "infoval"}) && !program.keys.empty()) {
    return keep(program.keys.back().value);
  }
  if (one_of(name, {"nprocs", "maxprocs"})) program.count = to_number(value).value_or(0);
  if (name == "totspawns") total_ = to_number(value).value_or(1);
  if (name == "spawnssofar") so_far_ = to_number(value).value_or(1);
  const bool is_known = one_of(
      name, {"mcmd", "nprocs", "totspawns", "spawnssofar", "argcnt", "preput_num", "info_num"});
  return is_known ? keep(ignored_) : nullptr;
}

std::optional<SpawnRequest> SpawnReader::read(const Message& message) {
  const bool by_lines = message.version == Version::Pmi1;
  std::string* last = nullptr;
  for (std::string_view rest = message.body; !rest.empty();) {
    const std::string_view field = rest.substr(0, rest.find(by_lines ? '\n' : '\0'));
    rest.remove_prefix(std::min(field.size() + 1, rest.size()));
    const size_t equals = field.find('=');
    const std::string_view name = field.substr(0, equals);
    if ((bytes_ += field.size() + 1) > most_bytes && !one_of(name, {"totspawns", "spawnssofar"})) {
      continue;
    }
    std::string* place = equals == field.npos ? nullptr : take(name, field.substr(equals + 1));
    // MPICH sends the newlines in an argument as they are.
    if (!place && last && by_lines) last->append("\n").append(field);
    if (place) last = place;
  }
  if (so_far_ < total_) return std::nullopt;
  return std::exchange(*this, {}).request_;
}

}  // namespace mpicheck::wire
