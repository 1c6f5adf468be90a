#include "pmishim/agent/services/pmix/names.hpp"

#include "base/record.hpp"

namespace mpicheck::agent {
namespace {

PmixNames* the_names = nullptr;

// Keeps these apart from the names of the wire protocols, whose values are plain text.
constexpr std::string_view key_prefix = "pmix\x1f";

std::string pack(const pmix_proc_t& owner, const pmix_info_t& info) {
  pmix_pdata_t datum{owner, {}, info.value};
  std::copy(std::begin(info.key), std::end(info.key), datum.key);
  pmix_data_buffer_t buffer{};
  const pmix_status_t status = PMIx_Data_pack(nullptr, &buffer, &datum, 1, PMIX_PDATA);
  const std::unique_ptr<char, void (*)(void*)> bytes(buffer.base_ptr, free);
  check_pmix(status, "PMIx_Data_pack");
  return {bytes.get(), buffer.bytes_used};
}

pmix_pdata_t unpack(std::string bytes) {
  char* const start = bytes.data();
  pmix_data_buffer_t buffer{start, start + bytes.size(), start, bytes.size(), bytes.size()};
  pmix_pdata_t datum{};
  int32_t count = 1;
  check_pmix(PMIx_Data_unpack(nullptr, &buffer, &datum, &count, PMIX_PDATA), "PMIx_Data_unpack");
  return datum;
}

// PMIX_WAIT is a number of keys in the standard, and Open MPI gives it as a flag.
size_t awaited_keys(const pmix_value_t* wait, size_t keys) {
  if (!wait || (wait->type == PMIX_BOOL && !wait->data.flag)) return 0;
  const bool is_count = wait->type == PMIX_INT && wait->data.integer > 0;
  return is_count ? std::min<size_t>(wait->data.integer, keys) : keys;
}

}  // namespace

struct NameUpcalls {
  static PmixNames::OnStatus reply_to(pmix_op_cbfunc_t callback, void* token) {
    return [callback, token](pmix_status_t status) { callback(status, token); };
  }

  static pmix_status_t publish(const pmix_proc_t* client, const pmix_info_t* infos, size_t count,
                               pmix_op_cbfunc_t callback, void* token) {
    return post_upcall(the_names->context_.loop, PMIX_SUCCESS, [&] {
      const pmix_value_t* lasts = find_info(infos, count, PMIX_PERSISTENCE);
      const bool once = lasts != nullptr && lasts->data.persist == PMIX_PERSIST_FIRST_READ;
      std::vector<PmixNames::Entry> entries;
      for (const pmix_info_t* info = infos; info != infos + count; ++info) {
        const bool is_directive = starts_with(info->key, "pmix.");
        if (!is_directive) entries.push_back({info->key, pack(*client, *info), once});
      }
      return [rank = static_cast<int>(client->rank), entries, callback, token] {
        the_names->publish(rank, entries, reply_to(callback, token));
      };
    });
  }

  static pmix_status_t lookup(const pmix_proc_t* /*client*/, char** keys, const pmix_info_t* infos,
                              size_t count, pmix_lookup_cbfunc_t callback, void* token) {
    return post_upcall(the_names->context_.loop, PMIX_SUCCESS, [&] {
      PmixNames::Lookup lookup{words_of(keys), 0, PmixNames::Clock::now(),
                               PmixNames::Clock::time_point::max()};
      lookup.awaited = awaited_keys(find_info(infos, count, PMIX_WAIT), lookup.keys.size());
      const pmix_value_t* timeout = find_info(infos, count, PMIX_TIMEOUT);
      if (timeout && timeout->data.integer > 0) {
        lookup.until = lookup.since + std::chrono::seconds(timeout->data.integer);
      }
      lookup.on_end = [callback, token](pmix_status_t status, const auto& entries) {
        std::vector<pmix_pdata_t> data(entries.size());
        for (size_t index = 0; index < data.size(); ++index) {
          data[index] = unpack(entries[index].datum);
        }
        callback(status, data.data(), data.size(), token);
        for (pmix_pdata_t& datum : data) release::destruct(datum.value);
      };
      return [lookup] { the_names->look_up(lookup); };
    });
  }

  static pmix_status_t unpublish(const pmix_proc_t* client, char** keys,
                                 const pmix_info_t* /*infos*/, size_t /*count*/,
                                 pmix_op_cbfunc_t callback, void* token) {
    return post_upcall(the_names->context_.loop, PMIX_SUCCESS, [&] {
      return [rank = static_cast<int>(client->rank), names = words_of(keys), callback, token] {
        the_names->unpublish(rank, names, reply_to(callback, token));
      };
    });
  }
};

PmixNames::PmixNames(Context& context, pmix_server_module_t& upcalls)
    : context_(context), retry_(context.loop, [this] {
        for (const Lookup& lookup : std::exchange(waiting_, {})) look_up(lookup);
      }) {
  the_names = this;
  upcalls.publish = NameUpcalls::publish;
  upcalls.lookup = NameUpcalls::lookup;
  upcalls.unpublish = NameUpcalls::unpublish;
}

void PmixNames::ask_all(Verb verb, const std::vector<Entry>& entries,
                        std::function<void(const Answers&)> on_end) {
  struct Progress {
    Answers answers;
    size_t left;
    std::function<void(const Answers&)> on_end;
  };
  if (entries.empty()) return on_end({});
  const auto progress = std::make_shared<Progress>(
      Progress{Answers(entries.size()), entries.size(), std::move(on_end)});
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    const exchange::NameQuestion question{verb, std::string(key_prefix) + entry.key,
                                          verb == Verb::Publish ? encode(entry) : ""};
    context_.node.ask(question, [progress, index](exchange::Answer answer) {
      progress->answers[index] = std::move(answer);
      if (--progress->left == 0) progress->on_end(progress->answers);
    });
  }
}

void PmixNames::publish(int rank, const std::vector<Entry>& entries, const OnStatus& on_end) {
  if (context_.trace) context_.trace(fmt::format("rank {} asks: PMIx publish", rank));
  ask_all(Verb::Publish, entries, [this, rank, entries, on_end](const Answers& answers) {
    for (size_t index = 0; index < entries.size(); ++index) {
      if (answers[index] && !entries[index].ends_when_read) {
        published_[rank].insert(entries[index].key);
      }
    }
    on_end(has(answers, std::nullopt) ? PMIX_ERR_DUPLICATE_KEY : PMIX_SUCCESS);
  });
}

// A server may wait for a client for hours, and that is no hopeless call. So the agent asks again,
// ever more rarely, and the hub holds no request open.
void PmixNames::look_up(const Lookup& lookup) {
  std::vector<Entry> wanted;
  for (const std::string& key : lookup.keys) wanted.push_back({key});
  ask_all(Verb::Lookup, wanted, [this, lookup](const Answers& answers) {
    std::vector<Entry> found;
    std::vector<Entry> spent;
    for (const exchange::Answer& answer : answers) {
      if (answer && found.emplace_back(decode<Entry>(*answer)).ends_when_read) {
        spent.push_back(found.back());
      }
    }
    const auto now = Clock::now();
    if (found.size() >= lookup.awaited) {
      return ask_all(Verb::Unpublish, spent, [lookup, found](const Answers& /*answers*/) {
        lookup.on_end(found.empty() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, found);
      });
    }
    if (now >= lookup.until) return lookup.on_end(PMIX_ERR_TIMEOUT, {});
    waiting_.push_back(lookup);
    retry_.start_in(std::clamp<io::Duration>(
        std::chrono::duration_cast<io::Duration>(now - lookup.since) / delay::lookups_per_age,
        io::Duration(1), delay::tick));
  });
}

// Without keys, all that the rank has published.
void PmixNames::unpublish(int rank, Words keys, const OnStatus& on_end) {
  if (context_.trace) context_.trace(fmt::format("rank {} asks: PMIx unpublish", rank));
  std::set<std::string>& own = published_[rank];
  if (keys.empty()) keys.assign(own.begin(), own.end());
  std::vector<Entry> entries;
  for (const std::string& key : keys) {
    own.erase(key);
    entries.push_back({key});
  }
  ask_all(Verb::Unpublish, entries, [on_end](const Answers& answers) {
    on_end(has(answers, std::nullopt) ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS);
  });
}

}  // namespace mpicheck::agent
