// The one PMI client behind both libraries. It speaks PMI-2, or PMI-1 to a server that has no
// more. Beside our agent, puts travel with the fence and gets read the node's table.
//
// It throws nothing, and does nothing until it is called. It must load in containers, so it needs
// only libc, and no function that glibc has given a new version since 2.17, such as stat or strtol.
#pragma once

#include "pmishim/lib/connection.hpp"
#include "pmishim/lib/spawn.hpp"
#include "pmishim/store/table_view.hpp"

namespace mpicheck::shim {

// The return codes that pmi.h and pmi2.h share.
enum Status : int {
  success = 0,
  failure = -1,
  not_initialised = 1,
  no_memory = 2,
  bad_argument = 3,
  bad_key = 4,
  bad_key_length = 5,
  bad_value = 6,
  bad_value_length = 7,
  bad_length = 8,
};

// Views into the client, valid until its next call.
using Found = std::optional<std::string_view>;

// Records in the table's format, in memory from malloc.
struct Records {
  char* bytes;
  size_t size;
  size_t capacity;

  bool add(const store::Record& record);
  Found find(std::string_view key) const;
  std::optional<store::Record> at(size_t offset) const {
    return store::Record::at({bytes, size}, offset);
  }
};

class Client {
 public:
  Status init();
  Status finalize();
  void abort(int exit_code, bool whole_job, std::string_view message);

  bool ready() const { return ready_; }
  bool on_agent() const { return on_agent_; }
  int spawned() const { return spawned_ ? 1 : 0; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  int appnum() const { return appnum_; }
  std::string_view job() const { return job_.data(); }

  Status put(std::string_view key, std::string_view value);
  Status fence();
  Found get(std::string_view key);
  // Every visible pair in turn, from cursor 0. Another server's store cannot be listed.
  std::optional<store::Record> next_pair(size_t& cursor) const;

  Found job_attribute(std::string_view key);
  Status put_node_attribute(std::string_view key, std::string_view value);
  Found node_attribute(std::string_view key, bool wait);

  Status publish(std::string_view name, std::string_view port);
  Status unpublish(std::string_view name);
  Found lookup(std::string_view name);
  // The new job's name.
  Found spawn(const Spawn& spawn);

 private:
  bool greet_pmi2();
  bool greet_pmi1();
  bool remember_job(const wire::Message* reply, std::string_view field);
  void open_table(std::string_view locator, size_t size);
  void map_table(size_t size);
  void close_table();
  store::TableView table() const { return store::TableView({table_, table_size_}); }
  wire::Writer request(std::string_view pmi1, std::string_view pmi2) const;
  Found value_of(wire::Writer& request);
  bool alone() const { return !server_.is_open(); }

  // All zero at first; see Connection.
  bool ready_{};
  bool pmi2_{};
  bool on_agent_{};
  bool spawned_{};
  int rank_{}, size_{}, appnum_{};
  int table_fd_{};
  const char* table_{};
  size_t table_size_{};
  Records unfenced_{};                   // Without a server these stay, and are the whole store.
  Records node_attributes_{}, names_{};  // without a server
  std::array<char, wire::advertised_name_size> job_{};
  Connection server_{};
};

// Holds the client's lock for one call of the API.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();
  Client& operator*() const;
  Client* operator->() const { return &**this; }
};

// Copies with a terminator. False, with as much as fits, if the buffer is too small.
bool copy_out(std::string_view text, char* buffer, int capacity);

// Runs `call` on the client, once it is initialised and no pointer in `required` is null.
template <typename Call>
int with_client(std::initializer_list<const void*> required, Call call) {
  if (has(required, nullptr)) return bad_argument;
  const Locked client;
  return client->ready() ? static_cast<int>(call(*client)) : static_cast<int>(not_initialised);
}

inline int report(int* out, int (Client::*getter)() const) {
  return with_client({out}, [&](Client& client) {
    *out = (client.*getter)();
    return success;
  });
}

// Does not wait for the lock: another thread may be blocked in a fence.
void abort_job(int exit_code, bool whole_job, std::string_view message);

}  // namespace mpicheck::shim
