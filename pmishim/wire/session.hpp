// The server's side of one PMI-1 or PMI-2 connection. Bytes go in and calls come out; no I/O.
#pragma once

#include <string>

#include "pmishim/wire/spawn_reader.hpp"

namespace mpicheck::wire {

enum class NameRequest : uint8_t { Publish, Unpublish, Lookup };

struct Identity {
  int rank = 0;
  int size = 1;
  int appnum = 0;
  std::string job;
  int universe = 1;
  std::string parent_job;  // empty unless it has been spawned
};

// What a session needs from the agent. Calls marked "later" are answered through Session.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual void send(std::string_view bytes) = 0;
  // The connection's rank: the one it was made for, or else `claimed` if that rank is local.
  virtual const Identity* identify(int claimed) = 0;
  virtual bool put(std::string_view key, std::string_view value) = 0;
  virtual std::optional<std::string_view> get(std::string_view key) = 0;
  virtual void fence() = 0;  // later
  virtual bool put_node_attribute(std::string_view key, std::string_view value) = 0;
  virtual void get_node_attribute(std::string_view key, bool wait) = 0;  // later
  virtual void name(NameRequest request, std::string_view name,
                    std::string_view port) = 0;  // later
  virtual void find_topology() = 0;              // later
  virtual void finalize() = 0;
  virtual void abort(int exit_code, std::string_view message) = 0;
  virtual void spawn(SpawnRequest request) = 0;  // later
  virtual void protocol_error(std::string_view what) = 0;
  // Our extension, for the shim: where the table is, and how much of it is in use.
  virtual std::string_view table_locator() = 0;
  virtual size_t table_size() = 0;
};

class Session {
 public:
  explicit Session(Backend& backend) : backend_(backend) {}

  // Handles the first request and returns its size; 0 if it is incomplete or must wait its turn.
  size_t feed(char* bytes, size_t size);

  void finish_fence();
  void finish_spawn(std::optional<std::string_view> job);
  void finish_node_attribute(std::optional<std::string_view> value);
  void finish_topology(std::optional<std::string_view> file);
  void finish_name(std::optional<std::string_view> port);

 private:
  // Whether the request is this command of its own version.
  bool is(std::string_view pmi1, std::string_view pmi2) const;
  bool greet(const Message& request);
  void handle_pmi1(const Message& request);
  void handle_pmi2(const Message& request);
  bool handle_common(const Message& request);
  bool store(const Message& request, std::string_view key, std::string_view value);
  void abort(const Message& request);
  Writer reply(std::string_view pmi1_command, bool ok = true) const;
  void send(Writer& writer) { backend_.send(writer.finish()); }
  void send_value(std::optional<std::string_view> value);
  void send_found(std::optional<std::string_view> value);
  void fail(std::string_view what);

  Backend& backend_;
  const Identity* identity_ = nullptr;
  // Of the request being answered.
  Version version_ = Version::Pmi1;
  std::string command_, thread_;
  SpawnReader spawn_;
  bool waiting_ = false;
  bool broken_ = false;
  bool is_shim_ = false;
  bool quiet_put_failed_ = false;
};

}  // namespace mpicheck::wire
