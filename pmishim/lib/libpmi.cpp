// The API of Slurm's libpmi.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "pmishim/lib/client.hpp"
#include "pmishim/wire/mapping.hpp"

using namespace mpicheck;
using namespace mpicheck::shim;

namespace {

constexpr int longest_name = wire::advertised_name_size;
constexpr int longest_port = 256;  // MPI_MAX_PORT_NAME in MPICH
constexpr size_t longest_key = 256;
constexpr int bad_store = 14;
constexpr std::string_view created_prefix = "store.";

int created_stores;
size_t iteration_cursor;

// Stores that the program creates share the job's, behind a prefix.
class StoreKey {
 public:
  StoreKey(const Client& client, const char* store, const char* key) {
    const bool own = client.job() == store;
    size_ =
        snprintf(text_.data(), text_.size(), "%s%s%s", own ? "" : store, own ? "" : "\x1f", key);
  }
  std::string_view view() const {
    return {text_.data(), std::min<size_t>(size_, text_.size() - 1)};
  }

 private:
  std::array<char, wire::longest_key + 2> text_;
  int size_;
};

// Stores that this process has destroyed. Other ranks may still use them.
Records destroyed_stores;

// As with_client, but Slurm's libpmi answers PMI_FAIL, and not PMI_ERR_INIT, before PMI_Init.
template <typename Call>
int with_started(std::initializer_list<const void*> required, Call call) {
  const int status = with_client(required, call);
  return status == not_initialised ? failure : status;
}

int tell(int* out, int (Client::*getter)() const) {
  const int status = report(out, getter);
  return status == not_initialised ? failure : status;
}

bool is_store(const Client& client, const char* store) {
  return client.job() == store || starts_with(store, created_prefix);
}

// For the calls on pairs, in which each missing argument has a code of its own.
template <typename Call>
int with_store(const char* store, const char* key, const char* value, Call call) {
  if (!store) return bad_store;
  if (!key) return bad_key;
  if (!value) return bad_value;
  const Locked client;
  return client->ready() && is_store(*client, store) ? static_cast<int>(call(*client)) : bad_store;
}

int constant(int* out, int value) {
  if (!out) return bad_argument;
  *out = value;
  return success;
}

int copy_job(char* buffer, int capacity) {
  return with_started({buffer}, [&](Client& client) {
    return copy_out(client.job(), buffer, capacity) ? success : bad_length;
  });
}

// Calls visit(rank) for each rank on this node: from the map, or from Slurm if that is too long.
// With neither, a rank counts as alone on its node, which is slow but never wrong.
template <typename Visit>
void for_each_neighbour(Client& client, Visit visit) {
  const std::string_view mapping = client.job_attribute(wire::mapping_key).value_or("");
  int here = -1;
  const auto find_self = [&](int rank, int node) { here = rank == client.rank() ? node : here; };
  if (wire::expand_mapping(mapping, client.size(), find_self)) {
    wire::expand_mapping(mapping, client.size(), [&](int rank, int node) {
      if (node == here) visit(rank);
    });
  } else if (const char* list = getenv("SLURM_GTIDS"); list && client.on_agent()) {
    for (std::string_view rest = list; !rest.empty();) {
      const std::string_view rank(rest.data(), std::min(rest.find(','), rest.size()));
      visit(to_number(rank).value_or(0));
      rest.remove_prefix(std::min(rank.size() + 1, rest.size()));
    }
  } else {
    visit(client.rank());
  }
}

int next_pair(const char* store, char* key, int key_capacity, char* value, int value_capacity) {
  return with_store(store, key, value, [&](Client& client) -> int {
    if (destroyed_stores.find(store)) return bad_store;
    const StoreKey prefix(client, store, "");
    while (const auto pair = client.next_pair(iteration_cursor)) {
      std::string_view name = pair->key;
      if (!starts_with(name, prefix.view())) continue;
      name.remove_prefix(prefix.view().size());
      if (contains(name, "\x1f") || name == wire::mapping_key) continue;
      if (!copy_out(name, key, key_capacity)) return bad_key_length;
      return copy_out(pair->value, value, value_capacity) ? success : bad_value_length;
    }
    copy_out("", key, key_capacity);  // An empty key ends the list.
    return success;
  });
}

}  // namespace

extern "C" {

int PMI_Init(int* spawned) {
  if (!spawned) return bad_argument;
  const Locked client;
  return client->init() == success ? constant(spawned, client->spawned()) : failure;
}

int PMI_Initialized(int* initialised) {
  return constant(initialised, Locked()->ready() ? 1 : 0);
}

int PMI_Finalize() {
  const Locked client;
  return client->ready() ? client->finalize() : success;
}

int PMI_Abort(int exit_code, const char* message) {
  if (message) dprintf(STDERR_FILENO, "%s\n", message);
  abort_job(exit_code, true, message ? message : "");
  exit(exit_code);
}

int PMI_Get_size(int* size) {
  return tell(size, &Client::size);
}

int PMI_Get_universe_size(int* size) {
  return with_started({size}, [&](Client& client) {
    const Found room = client.on_agent() ? client.job_attribute("universeSize") : std::nullopt;
    return constant(size, to_number(room.value_or("")).value_or(client.size()));
  });
}

int PMI_Get_rank(int* rank) {
  return tell(rank, &Client::rank);
}

int PMI_Get_appnum(int* appnum) {
  return tell(appnum, &Client::appnum);
}

int PMI_Get_id(char* id, int capacity) {
  return copy_job(id, capacity);
}

int PMI_Get_kvs_domain_id(char* id, int capacity) {
  return copy_job(id, capacity);
}

int PMI_KVS_Get_my_name(char* name, int capacity) {
  return copy_job(name, capacity);
}

int PMI_Get_id_length_max(int* length) {
  return constant(length, longest_name);
}

int PMI_KVS_Get_name_length_max(int* length) {
  return constant(length, longest_name);
}

int PMI_KVS_Get_key_length_max(int* length) {
  return constant(length, longest_key);
}

int PMI_KVS_Get_value_length_max(int* length) {
  return constant(length, wire::longest_value);
}

int PMI_Barrier() {
  return with_started({}, [](Client& client) { return client.fence(); });
}

int PMI_Get_clique_size(int* size) {
  return with_started({size}, [&](Client& client) {
    *size = 0;
    for_each_neighbour(client, [&](int /*rank*/) { ++*size; });
    return success;
  });
}

int PMI_Get_clique_ranks(int* ranks, int capacity) {
  return with_started({ranks}, [&](Client& client) {
    int count = 0;
    for_each_neighbour(client, [&](int rank) {
      if (count++ < capacity) ranks[count - 1] = rank;
    });
    return count > capacity ? bad_length : success;
  });
}

int PMI_KVS_Create(char* name, int capacity) {
  return with_started({name}, [&](Client& client) {
    const int size = snprintf(name, std::max(capacity, 0), "%s%d.%d", created_prefix.data(),
                              client.rank(), ++created_stores);
    return size < capacity ? success : bad_length;
  });
}

// The pairs stay until the step ends: other ranks may hold the name.
int PMI_KVS_Destroy(const char* store) {
  return with_started({store}, [&](Client& client) {
    if (!is_store(client, store)) return bad_argument;
    return destroyed_stores.find(store) || destroyed_stores.add({store, ""}) ? success : no_memory;
  });
}

int PMI_KVS_Put(const char* store, const char* key, const char* value) {
  return with_store(store, key, value, [&](Client& client) {
    if (strlen(value) > wire::longest_value) return bad_value;
    return *key && strlen(key) <= longest_key
               ? client.put(StoreKey(client, store, key).view(), value)
               : bad_key;
  });
}

// Puts travel with the barrier, before which no other rank may count on them.
int PMI_KVS_Commit(const char* store) {
  return with_started({store}, [](Client& /*client*/) { return success; });
}

int PMI_KVS_Get(const char* store, const char* key, char* value, int capacity) {
  return with_store(store, key, value, [&](Client& client) -> int {
    if (destroyed_stores.find(store)) return bad_store;
    const Found found =
        client.job() == store ? client.get(key) : client.get(StoreKey(client, store, key).view());
    if (!found) return bad_key;
    return copy_out(*found, value, capacity) ? success : bad_length;
  });
}

int PMI_KVS_Iter_first(const char* store, char* key, int key_capacity, char* value,
                       int value_capacity) {
  iteration_cursor = 0;
  return next_pair(store, key, key_capacity, value, value_capacity);
}

int PMI_KVS_Iter_next(const char* store, char* key, int key_capacity, char* value,
                      int value_capacity) {
  return next_pair(store, key, key_capacity, value, value_capacity);
}

int PMI_Publish_name(const char* name, const char* port) {
  return with_started({name, port}, [&](Client& client) { return client.publish(name, port); });
}

int PMI_Unpublish_name(const char* name) {
  return with_started({name}, [&](Client& client) { return client.unpublish(name); });
}

int PMI_Lookup_name(const char* name, char* port) {
  return with_started({name, port}, [&](Client& client) {
    const Found found = client.lookup(name);
    return found && copy_out(*found, port, longest_port) ? success : failure;
  });
}

int PMI_Spawn_multiple(int count, const char** commands, const char*** arguments, const int* tasks,
                       const int* key_counts, const void* keys, int preput_count,
                       const void* preput, int* errors) {
  const auto key = [](const void* lists, int program, int index) {
    return static_cast<const KeyValue* const*>(lists)[program][index];
  };
  const auto pair = [](const void* list, int index) {
    return static_cast<const KeyValue*>(list)[index];
  };
  if (commands && !tasks) return failure;
  return with_started({commands}, [&](Client& client) {
    const Spawn spawn{count, commands,     nullptr, arguments, tasks, key_counts,
                      keys,  preput_count, preput,  key,       pair,  errors};
    return client.spawn(spawn) ? success : failure;
  });
}

// These four let a process manager define options of its own. We define none.
int PMI_Parse_option(int /*count*/, char** /*arguments*/, int* parsed, KeyValue** pairs,
                     int* size) {
  if (!parsed || !pairs) return bad_argument;
  *parsed = 0;
  *pairs = nullptr;
  return constant(size, 0);
}

int PMI_Args_to_keyval(int* /*count*/, void* /*arguments*/, KeyValue** pairs, int* size) {
  int parsed = 0;
  return PMI_Parse_option(0, nullptr, &parsed, pairs, size);
}

int PMI_Free_keyvals(KeyValue* pairs, int size) {
  if (!pairs && size > 0) return bad_argument;
  for (int index = 0; index < size; ++index) {
    free(pairs[index].key);
    free(pairs[index].value);
  }
  free(pairs);
  return success;
}

int PMI_Get_options(char* text, int* length) {
  if (!text || !length) return bad_argument;
  const bool fits = copy_out("", text, *length);
  *length = 1;
  return fits ? success : no_memory;
}
}
