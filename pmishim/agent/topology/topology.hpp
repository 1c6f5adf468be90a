// The node's hardware, found once for all the ranks that would each find the same. Whatever goes
// wrong here, a rank only has to look for itself.
#pragma once

#include "pmishim/agent/services/context.hpp"
#include "pmishim/agent/topology/view.hpp"

namespace mpicheck::agent {

class Topology {
 public:
  // It makes `folder` when it first looks, and removes it at the end.
  Topology(Context& context, std::string finder, std::string folder);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;
  ~Topology();

  // For a task that is yet to start.
  void look_ahead(const View& view);
  // Gives its variables. Only a task that cannot ask later has to wait for them.
  void prepare_task(int rank, const std::optional<View>& view,
                    const std::function<void(const Edits&)>& on_ready);

  // With the XML file, if there is one for the caller. It may be called at once.
  using OnFile = std::function<void(const std::optional<std::string>&)>;
  // A process of this rank asks, on this connection.
  void file_for_caller(int rank, int connection, const OnFile& on_file);

 private:
  bool pays(const View& view) const;
  void look(const View& view);
  void file_for(const std::optional<View>& view, const OnFile& on_file);
  void start_finder();
  void finish(bool has_ended);
  bool save() const;

  Context& context_;
  std::string finder_, folder_;
  std::map<int, View> expected_;
  std::optional<View> view_;
  pid_t process_ = 0;  // while it looks
  std::optional<io::Channel> output_;
  io::Event deadline_;
  std::string xml_;
  std::optional<std::string> file_;
  std::vector<OnFile> waiting_;
};

}  // namespace mpicheck::agent
