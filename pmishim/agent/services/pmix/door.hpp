// The port for PMIx clients, which is the agent's own. libpmix gets a connection only from this
// user, and only once its greeting has arrived. So the agent knows each client's rank, sees it hang
// up, and can hold it until its world is ready.
#pragma once

#include <map>

#include "base/version.hpp"
#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/services/pmix/interpreter.hpp"

namespace mpicheck::agent {

class PmixDoor {
 public:
  struct Library {
    std::function<bool()> wake;  // false if it cannot take a client
    io::Callback recount;  // makes it expect all of the node's ranks again, after it has lost one
    io::Callback renew;    // makes it forget the earlier programs
  };
  PmixDoor(Context& context, Library library);

  int port() const { return port_; }

  void finalized(int rank);
  void notice_hang_ups();
  // Lets the held clients go on, if the time has come.
  void open();

  // The latest, if the rank has several.
  std::optional<Parent> process_of(int rank) const;
  bool has_client_before(const Version& version) const;

  // For later clients: an interpreter costs each request a little time.
  void expect_groups() { expects_groups_ = true; }
  // The version of one that has none and would need it. An older one would misread its context ID.
  std::optional<Version> client_of_other_group_format() const;

 private:
  struct Caller {
    Fd socket;
    std::optional<io::Event> speaks;
  };
  struct Client {
    int rank = 0;
    Version version;
    Fd socket;       // a second descriptor of libpmix's
    Fd for_library;  // until libpmix has it
    bool held = true;
    bool finalized = false;
    std::shared_ptr<PmixInterpreter> interpreter;
  };

  PmixDoor(Context& context, Library library, Fd listener);

  void admit(Fd socket);
  void greet(Fd socket);
  void introduce(Client& client);

  Context& context_;
  Library library_;
  int port_;
  io::Listener listener_;
  std::map<int, std::shared_ptr<Caller>> callers_;  // by descriptor
  std::map<rules::ProcessId, Client> clients_;
  Fd hang_ups_;  // an epoll set
  io::Event hang_up_watch_;
  std::optional<Version> served_;  // of the last client that libpmix was given
  bool lost_one_ = false;
  bool expects_groups_ = false;
  int lone_finalizers_ = 0;  // that have yet to hang up
};

}  // namespace mpicheck::agent
