#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "pmishim/lib/client.hpp"

namespace mpicheck::shim {
namespace {

void add_numbered(wire::Writer& writer, const char* stem, int index, const char* value) {
  std::array<char, 24> name{};
  snprintf(name.data(), name.size(), "%s%d", stem, index);
  writer.add(name.data(), value ? value : "");
}

void add_program(wire::Writer& writer, const Spawn& spawn, int program) {
  const char** arguments = spawn.arguments ? spawn.arguments[program] : nullptr;
  int count = arguments && spawn.argument_counts ? spawn.argument_counts[program] : 0;
  while (arguments && !spawn.argument_counts && arguments[count]) ++count;
  writer.add("subcmd", spawn.programs[program] ? spawn.programs[program] : "");
  writer.add("maxprocs", spawn.tasks[program]).add("argc", count);
  for (int index = 0; index < count; ++index) add_numbered(writer, "argv", index, arguments[index]);
  const int keys = spawn.key_counts && spawn.keys ? spawn.key_counts[program] : 0;
  writer.add("infokeycount", keys);
  for (int index = 0; index < keys; ++index) {
    const KeyValue pair = spawn.key(spawn.keys, program, index);
    add_numbered(writer, "infokey", index, pair.key);
    add_numbered(writer, "infoval", index, pair.value);
  }
}

Found refuse(const char* cause) {
  dprintf(STDERR_FILENO, "mpi-check: error: the spawn failed: %s. [spawn]\n", cause);
  return std::nullopt;
}

}  // namespace

Found Client::spawn(const Spawn& spawn) {
  if (alone() || !pmi2_) return refuse("it needs a PMI-2 server, as under srun --mpi-check");
  char* const memory = static_cast<char*>(malloc(wire::longest_message));
  if (!memory) return refuse("there is no memory left");
  wire::Writer writer(wire::Version::Pmi2, "spawn");
  writer.move_to(memory, wire::longest_message);
  const int pairs = spawn.preput ? spawn.preput_count : 0;
  writer.add("ncmds", spawn.count).add("preputcount", pairs);
  for (int index = 0; index < pairs; ++index) {
    add_numbered(writer, "ppkey", index, spawn.pair(spawn.preput, index).key);
    add_numbered(writer, "ppval", index, spawn.pair(spawn.preput, index).value);
  }
  for (int program = 0; program < spawn.count; ++program) add_program(writer, spawn, program);
  const std::string_view request = writer.finish();
  const wire::Message* reply = server_.call(request);
  const bool fits = !request.empty();
  free(memory);
  if (!fits) return refuse("its commands and keys are over the limit of 60 KiB");
  if (!reply) return std::nullopt;
  int* error = spawn.errors;
  for (int program = 0; error && program < spawn.count; ++program) {
    error = std::fill_n(error, std::max(spawn.tasks[program], 0), 0);
  }
  return reply->get("jobid");
}

}  // namespace mpicheck::shim
