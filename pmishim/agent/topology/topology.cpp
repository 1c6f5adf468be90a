#include "pmishim/agent/topology/topology.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "base/local_socket.hpp"
#include "base/process.hpp"
#include "base/socket_owner.hpp"

namespace mpicheck::agent {
namespace {
constexpr const char* file_name = "/topology.xml";
constexpr size_t largest_xml = 64 << 20;
}  // namespace

Topology::Topology(Context& context, std::string finder, std::string folder)
    : context_(context),
      finder_(std::move(finder)),
      folder_(std::move(folder)),
      deadline_(context.loop, [this] { finish(false); }) {}

Topology::~Topology() {
  if (process_ > 0 && kill(process_, SIGKILL) == 0) waitpid(process_, nullptr, 0);
  if (view_) remove_tree(folder_);
}

// A few ranks find their hardware side by side as fast as they could wait for it.
bool Topology::pays(const View& view) const {
  return view.way == View::Way::PmiKey || context_.step().local_ranks.size() >= 4;
}

void Topology::look_ahead(const View& view) {
  if (pays(view)) look(view);
}

void Topology::prepare_task(int rank, const std::optional<View>& view,
                            const std::function<void(const Edits&)>& on_ready) {
  if (!view || !pays(*view)) return on_ready({});
  if (view->way == View::Way::PmiKey) {
    expected_[rank] = *view;
    return on_ready(view->edits_for(""));
  }
  // MPICH 4.0 looks before it first calls PMI (MPII_Init_thread in mpir_init.c).
  file_for(view, [view, on_ready](const auto& file) {
    on_ready(file ? view->edits_for(*file) : Edits());
  });
}

void Topology::look(const View& view) {
  if (view_ || mkdir(folder_.c_str(), 0700) != 0) return;
  view_ = view;
  try {
    start_finder();
  } catch (const std::system_error&) {
    return;  // There is no room for another process or descriptor.
  }
}

void Topology::start_finder() {
  auto [ours, theirs] = socket_pair();
  const char* readers = view_->way == View::Way::Variables ? "anyone" : "mpich";
  process_ =
      start_process({finder_, view_->library, readers}, view_->variables, {-1, theirs.get(), -1});
  output_.emplace(context_.loop, std::move(ours));
  output_->read_with([this](char* bytes, size_t size) {
    if (xml_.append(bytes, size).size() > largest_xml) finish(false);
    return size;
  });
  output_->on_end = [this](int /*error*/) { finish(true); };
  deadline_.start_in(delay::hardware_discovery);
}

void Topology::finish(bool has_ended) {
  deadline_.stop();
  output_->close();
  // Its output ends as it exits. One that is stuck in a driver is not waited for.
  int status = -1;
  has_ended ? waitpid(process_, &status, 0) : kill(process_, SIGKILL);
  process_ = 0;
  if (status == 0 && save()) file_ = folder_ + file_name;
  if (context_.trace) {
    context_.trace(file_ ? "the hardware is described once for all ranks"
                         : "the hardware could not be described, so each rank looks for itself");
  }
  xml_ = std::string();
  for (const OnFile& on_file : std::exchange(waiting_, {})) on_file(file_);
}

bool Topology::save() const {
  const Fd file(open((folder_ + file_name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  return starts_with(xml_, "<?xml") && file && write_all(file.get(), xml_);
}

void Topology::file_for(const std::optional<View>& view, const OnFile& on_file) {
  if (view) look(*view);
  if (!view || !view_ || !(*view == *view_)) return on_file(std::nullopt);
  process_ > 0 ? waiting_.push_back(on_file) : on_file(file_);
}

void Topology::file_for_caller(int rank, int connection, const OnFile& on_file) {
  if (const auto known = expected_.find(rank); known != expected_.end()) {
    return file_for(known->second, on_file);
  }
  // It is too late to look ahead, and one rank has nobody to share with.
  const bool is_worth_it = context_.step().local_ranks.size() > 1;
  const pid_t caller =
      is_worth_it ? holder_of_peer_below(connection, context_.process_of(rank)) : 0;
  file_for(caller > 0 ? View::of_process(caller) : std::nullopt, on_file);
}

}  // namespace mpicheck::agent
