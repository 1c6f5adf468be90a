// One libFuzzer target for every parser that the project wrote. The first byte picks the parser.
#include <fmt/format.h>

#include <cstdlib>

#include "base/record.hpp"
#include "check/families/evidence.hpp"
#include "check/program/triage.hpp"
#include "check/program/wrappers.hpp"
#include "check/site/node_facts.hpp"
#include "launch/conversation.hpp"
#include "launch/host_list.hpp"
#include "launch/site_options.hpp"
#include "launch/step.hpp"
#include "pmishim/exchange/messages.hpp"
#include "pmishim/exchange/roster.hpp"
#include "pmishim/store/table_view.hpp"
#include "pmishim/wire/mapping.hpp"
#include "pmishim/wire/summary.hpp"
#include "spank/plugin/multi_prog.hpp"
#include "spank/plugin/srun_options.hpp"
#include "tests/unit/fake_backend.hpp"

using namespace mpicheck;

namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

void elf(std::string_view bytes) {
  const ElfFile file(bytes);
  require(file.good() == file.problem().empty());
  can_start_or_load(file);
  embedded_wire_client(file);
  first_version(file.literals());
  file.for_each_symbol([&](const ElfFile::Symbol& symbol) { file.constant(symbol.name); });
}

// Whatever comes in, what goes out is well-formed, and never nothing.
struct CheckedServer : FakeBackend {
  void send(Text bytes) override {
    std::string rest(bytes);
    wire::Message reply;
    do {
      const auto parsed = wire::parse(rest.data(), rest.size(), reply);
      require(parsed.status == wire::Parsed::Complete);
      require(reply.version == wire::Version::Pmi1 ||
              (ends_with(reply.command, "-response") && reply.find("rc")));
      rest.erase(0, parsed.size);
    } while (!rest.empty());
  }
};

void wire_bytes(std::string_view bytes) {
  CheckedServer server;
  server.feed(bytes.substr(0, bytes.size() / 2));
  server.feed(bytes.substr(bytes.size() / 2));
  wire::summarize(bytes);
  wire::claimed_rank(bytes);
}

// Few mutations keep a PMI-2 length right, so this supplies it. "|" separates the requests.
void wire_requests(std::string_view bytes) {
  CheckedServer server;
  for (const std::string& request : split(bytes, "|")) {
    server.feed(ends_with(request, ";") ? fmt::format("{:<6}{}", request.size(), request)
                                        : request + "\n");
  }
}

template <typename Parse>
void rejects_or_reads(Parse parse) {
  try {
    parse();
  } catch (const std::runtime_error&) {
    return;
  }
}

template <typename Record>
void record(std::string_view bytes) {
  rejects_or_reads([&] { require(encode(decode<Record>(bytes)).size() == bytes.size()); });
}

void seats(std::string_view bytes) {
  rejects_or_reads([&] {
    const auto roster = exchange::Roster::from(decode<exchange::Seating>(bytes), 3);
    for (int rank = 0; rank < 3; ++rank) {
      require(has(roster.nodes.at(roster.node_of_rank.at(rank)).ranks, rank));
    }
  });
}

void tables(std::string_view bytes) {
  store::TableView(bytes).find("key");
  wire::expand_mapping(bytes, 50, [](int rank, int /*node*/) { require(rank < 50); });
}

void text(std::string_view bytes) {
  Listing::parse(bytes);
  Layout::parse(bytes, bytes);
  Ticket::parse(bytes);
  parse_number_ranges(bytes);
  parse_version(bytes);
  plugin::command_index(bytes, 3);
  plugin::is_first_of_its_program(bytes, 3, 1);
  require(plugin::prefix_commands(bytes, "x").size() >= bytes.size());
  const Words words = split(bytes, " ");
  SiteOptions::parse(words);
  plugin::SrunOptions::parse(words);
  if (!words.empty()) unwrap(words);
  require(!contains(shell_words(words), "\n"));
}

// Short, since a few bytes stand for many names and each costs time.
void host_list(std::string_view bytes) {
  require(expand_host_list(bytes.substr(0, 40)).size() <= most_nodes);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  constexpr std::array parsers = {elf,
                                  wire_bytes,
                                  wire_requests,
                                  tables,
                                  text,
                                  host_list,
                                  seats,
                                  record<exchange::Up>,
                                  record<exchange::Down>,
                                  record<Hello>,
                                  record<launch::Ask>};
  parsers.at(data[0] % parsers.size())({reinterpret_cast<const char*>(data + 1), size - 1});
  return 0;
}
