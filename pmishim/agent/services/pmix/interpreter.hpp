// Stands between a client of PMIx 4.2.4 to 5 and an older libpmix, so that they can make
// groups; see release::GroupFormat. All else passes unchanged.
#pragma once

#include <map>

#include "pmishim/io/channel.hpp"

namespace mpicheck::agent {

class PmixInterpreter {
 public:
  // The client's greeting must have arrived. `server` is one end of a pair, and libpmix gets the
  // other.
  PmixInterpreter(io::Loop& loop, Fd client, Fd server);
  void close();

 private:
  using Rewrite = void (PmixInterpreter::*)(uint32_t tag, std::string& body);
  size_t pass_message(std::string_view bytes, Rewrite rewrite, io::Channel& to);
  void rewrite_request(uint32_t tag, std::string& body);
  void rewrite_reply(uint32_t tag, std::string& body);

  io::Channel client_, server_;
  bool has_greeted_ = false;
  size_t unframed_ = 2 * sizeof(uint32_t);  // libpmix's answer to that: a status and an index
  std::map<uint32_t, std::string>
      members_;  // of the constructs under way, as the client packed them
};

}  // namespace mpicheck::agent
