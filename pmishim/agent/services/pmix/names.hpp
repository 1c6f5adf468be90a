// PMIx's publish, lookup and unpublish. The hub keeps the data, so every node sees the same.
#pragma once

#include <set>

#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/services/pmix/calls.hpp"

namespace mpicheck::agent {

class PmixNames {
 public:
  PmixNames(Context& context, pmix_server_module_t& upcalls);
  PmixNames(const PmixNames&) = delete;
  PmixNames& operator=(const PmixNames&) = delete;

 private:
  friend struct NameUpcalls;
  using Clock = std::chrono::steady_clock;
  using Verb = exchange::NameQuestion::Verb;
  using Answers = std::vector<exchange::Answer>;
  using OnStatus = std::function<void(pmix_status_t)>;

  struct Entry {
    std::string key;
    std::string datum;  // packed by libpmix
    bool ends_when_read = false;
    auto fields() { return std::tie(key, datum, ends_when_read); }
  };
  struct Lookup {
    Words keys;
    size_t awaited = 0;  // how many of them must be there
    Clock::time_point since, until;
    std::function<void(pmix_status_t, const std::vector<Entry>&)> on_end;
  };

  void publish(int rank, const std::vector<Entry>& entries, const OnStatus& on_end);
  void look_up(const Lookup& lookup);
  void unpublish(int rank, Words keys, const OnStatus& on_end);
  void ask_all(Verb verb, const std::vector<Entry>& entries,
               std::function<void(const Answers&)> on_end);

  Context& context_;
  std::map<int, std::set<std::string>> published_;  // by this node's ranks
  std::vector<Lookup> waiting_;
  io::Event retry_;
};

}  // namespace mpicheck::agent
