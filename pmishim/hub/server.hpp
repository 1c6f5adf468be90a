// The sockets and the clock around rules::Hub. It runs beside srun, or inside the first agent.
#pragma once

#include "pmishim/io/doorway.hpp"
#include "pmishim/rules/hub/hub.hpp"

namespace mpicheck::hub {

class Server : rules::Hub::Port {
 public:
  struct Outlet {
    int voice_fd = -1;
    std::function<void(int)> set_exit_code;
    io::Callback kill_step;
  };

  Server(io::Loop& loop, Fd listener, HubContact contact, const Settings& settings, Outlet outlet);

  void admit(Fd socket) { doorway_.admit(std::move(socket)); }
  void listen(Fd listener) { doorway_.listen(std::move(listener)); }
  bool has_unsent() const;
  void finish();

 private:
  void greet(std::shared_ptr<io::Channel> channel, const Hello& hello);
  void greet_kin(std::shared_ptr<io::Channel> channel, const Hello& hello);
  void tick();

  void transmit(int node, const exchange::Frame& frame) override { links_[node]->queue(frame); }
  void say(const Message& message) override;
  void trace(const std::string& text) override;
  void set_exit_code(int code) override { outlet_.set_exit_code(code); }
  void kill_step(Reason /*reason*/) override { outlet_.kill_step(); }

  io::Loop& loop_;
  HubContact contact_;
  Settings settings_;
  Outlet outlet_;
  std::optional<rules::Hub> hub_;  // from the first Hello on, which tells the step's size
  std::vector<std::shared_ptr<io::Channel>> links_;
  std::map<rules::Address, std::shared_ptr<io::Channel>> kin_links_;
  io::Doorway doorway_;
  io::Event ticker_;
};

// Under --pty the terminal is raw, and needs its carriage returns.
void write_text(int fd, const std::string& text);

}  // namespace mpicheck::hub
