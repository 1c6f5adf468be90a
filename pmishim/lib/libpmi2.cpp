// The API of Slurm's libpmi2. Like Slurm's server, it cannot connect or disconnect jobs.
// The info arguments of the name service differ between vendors' headers and are never read.
#include <cstdio>
#include <cstdlib>

#include "pmishim/lib/client.hpp"

using namespace mpicheck;
using namespace mpicheck::shim;

namespace {

constexpr int other_error = 14;

// As in Slurm, a value is cut to fit its buffer, and that is no error.
int deliver(Found value, char* buffer, int capacity, int* found) {
  *found = value ? 1 : 0;
  if (value) copy_out(*value, buffer, capacity);
  return success;
}

// Slurm has one code for all that its server refuses.
int code_of(Status status) {
  return status == failure ? other_error : status;
}

int deliver_numbers(Found value, int* numbers, int capacity, int* count, int* found) {
  *found = value ? 1 : 0;
  *count = 0;
  if (!value) return success;
  const char* const end = value->data() + value->size();
  for (const char* at = value->data(); at < end && *count < capacity; ++*count) {
    const auto result = std::from_chars(at, end, numbers[*count]);
    if (result.ec != std::errc()) return other_error;
    at = result.ptr + 1;
  }
  return success;
}

// MPID_Info in Slurm's pmi2.h.
struct Info {
  std::array<int, 3> unused;
  Info* next;
  KeyValue pair;
};

struct RingKey {
  std::array<char, 48> text{};
  explicit RingKey(int rank) {
    snprintf(text.data(), text.size(), "%s%d", wire::ring_key_prefix.data(), rank);
  }
};

}  // namespace

extern "C" {

int PMI2_Init(int* spawned, int* size, int* rank, int* appnum) {
  if (!spawned || !size || !rank || !appnum) return bad_argument;
  const Locked client;
  if (client->init() != success) return other_error;
  *spawned = client->spawned();
  *size = client->size();
  *rank = client->rank();
  *appnum = client->appnum();
  return success;
}

int PMI2_Initialized() {
  return Locked()->ready() ? 1 : 0;
}

int PMI2_Finalize() {
  const Locked client;
  return client->ready() ? code_of(client->finalize()) : success;
}

int PMI2_Abort(int whole_job, const char* message) {
  abort_job(whole_job, whole_job != 0, message ? message : "");
  exit(whole_job);
}

int PMI2_Job_Spawn(int count, const char** commands, const int* argument_counts,
                   const char*** arguments, const int* tasks, const int* key_counts,
                   const void* keys, int preput_count, const void* preput, char* job, int capacity,
                   int* errors) {
  const auto key = [](const void* lists, int program, int index) {
    return static_cast<const Info* const*>(lists)[program][index].pair;
  };
  const auto pair = [](const void* list, int index) {
    return static_cast<const Info* const*>(list)[index]->pair;
  };
  return with_client({commands, tasks}, [&](Client& client) -> int {
    const Found child = client.spawn({count, commands, argument_counts, arguments, tasks,
                                      key_counts, keys, preput_count, preput, key, pair, errors});
    if (child) copy_out(*child, job, capacity);
    return child ? success : other_error;
  });
}

int PMI2_Job_Connect(const char* /*job*/, void* /*connection*/) {
  return other_error;
}

int PMI2_Job_Disconnect(const char* /*job*/) {
  return other_error;
}

int PMI2_Job_GetId(char* job, int capacity) {
  return with_client({job}, [&](Client& client) {
    copy_out(client.job(), job, capacity);
    return success;
  });
}

int PMI2_Job_GetRank(int* rank) {
  return report(rank, &Client::rank);
}

// The size of the job, as in Slurm, though its header says otherwise.
int PMI2_Info_GetSize(int* size) {
  return report(size, &Client::size);
}

int PMI2_KVS_Put(const char* key, const char* value) {
  return with_client({key, value}, [&](Client& client) { return client.put(key, value); });
}

int PMI2_KVS_Fence() {
  return with_client({}, [](Client& client) { return code_of(client.fence()); });
}

// MPICH asks for a missing key with no buffer after each fence, and Cray MPICH passes no job.
int PMI2_KVS_Get(const char* /*job*/, int /*source*/, const char* key, char* value, int capacity,
                 int* length) {
  return with_client({key}, [&](Client& client) -> int {
    const Found found = client.get(key);
    if (!found) return other_error;
    const int sign = copy_out(*found, value, capacity) ? 1 : -1;
    if (length) *length = sign * static_cast<int>(found->size());
    return success;
  });
}

int PMIX_Ring(const char* value, int* rank, int* size, char* left, char* right, int capacity) {
  return with_client({value, rank, size, left, right}, [&](Client& client) -> int {
    *rank = client.rank();
    *size = client.size();
    const auto fetch = [&](int offset, char* buffer) {
      const Found found = client.get(RingKey((*rank + offset) % *size).text.data());
      return found && copy_out(*found, buffer, capacity);
    };
    const bool ok = client.put(RingKey(*rank).text.data(), value) == success &&
                    client.fence() == success && fetch(*size - 1, left) && fetch(1, right);
    return ok ? success : other_error;
  });
}

int PMI2_Info_PutNodeAttr(const char* key, const char* value) {
  return with_client(
      {key, value}, [&](Client& client) { return code_of(client.put_node_attribute(key, value)); });
}

int PMI2_Info_GetNodeAttr(const char* key, char* value, int capacity, int* found, int wait) {
  return with_client({key, value, found}, [&](Client& client) {
    return deliver(client.node_attribute(key, wait != 0), value, capacity, found);
  });
}

int PMI2_Info_GetNodeAttrIntArray(const char* key, int* numbers, int capacity, int* count,
                                  int* found) {
  return with_client({key, numbers, count, found}, [&](Client& client) {
    return deliver_numbers(client.node_attribute(key, false), numbers, capacity, count, found);
  });
}

int PMI2_Info_GetJobAttr(const char* key, char* value, int capacity, int* found) {
  return with_client({key, value, found}, [&](Client& client) {
    return deliver(client.job_attribute(key), value, capacity, found);
  });
}

int PMI2_Info_GetJobAttrIntArray(const char* key, int* numbers, int capacity, int* count,
                                 int* found) {
  return with_client({key, numbers, count, found}, [&](Client& client) {
    return deliver_numbers(client.job_attribute(key), numbers, capacity, count, found);
  });
}

int PMI2_Nameserv_publish(const char* name, const void* /*info*/, const char* port) {
  return with_client({name, port},
                     [&](Client& client) { return code_of(client.publish(name, port)); });
}

int PMI2_Nameserv_unpublish(const char* name, const void* /*info*/) {
  return with_client({name}, [&](Client& client) {
    client.unpublish(name);  // In Slurm, a name that is not there is no error.
    return success;
  });
}

int PMI2_Nameserv_lookup(const char* name, const void* /*info*/, char* port, int capacity) {
  return with_client({name, port}, [&](Client& client) {
    const Found found = client.lookup(name);
    if (found) copy_out(*found, port, capacity);
    return found ? success : other_error;
  });
}
}
