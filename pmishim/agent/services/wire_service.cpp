#include "pmishim/agent/services/wire_service.hpp"

#include "base/socket_owner.hpp"
#include "base/tcp.hpp"
#include "pmishim/rules/wording.hpp"
#include "pmishim/wire/session.hpp"
#include "pmishim/wire/summary.hpp"

namespace mpicheck::agent {
namespace {

// A client that sends without reading is made to wait.
constexpr size_t most_buffered = 2 * wire::longest_message;

// From 4.2 on MPICH asks for this as it starts, and puts PMI's finalize off until the process exits
// (MPIR_pmi_finalize_on_exit in mpir_pmi.c). A fence without data is all that shows its
// MPI_Finalize.
constexpr std::string_view key_of_mpich_4_2 = "PMI_mpi_memory_alloc_kinds";

}  // namespace

class WireService::Connection : wire::Backend {
 public:
  // The rank is -1 for a caller of the port, until it says who it is.
  Connection(WireService& service, rules::ProcessId id, Fd socket, int rank)
      : service_(service),
        context_(service.context_),
        node_(context_.node),
        id_(id),
        rank_(rank),
        channel_(context_.loop, std::move(socket)),
        session_(*this) {
    channel_.read_with([this](char* bytes, size_t size) { return read(bytes, size); });
    channel_.on_drained = [this] { resume(); };
    channel_.on_end = [this](int /*error*/) { close(); };
  }

  void resume() { channel_.offer_input(); }

  // Twice: its last request, and then its end.
  void drain(int rank) {
    for (int pass = 0; pass < 2 && rank_ == rank; ++pass) channel_.read_now();
  }

  void release_from_fence(bool carried_data) {
    if (!std::exchange(fencing_, false)) return;
    if (finalizes_at_exit_ && !carried_data) node_.finalize(id_);
    session_.finish_fence();
  }

 private:
  // For an answer that comes later, when the connection may have gone.
  template <typename Finish>
  auto later(Finish finish) {
    return [&connections = service_.connections_, id = id_, finish](const auto& answer) {
      const auto asker = connections.find(id);
      if (asker == connections.end()) return;
      Connection& connection = *asker->second;
      finish(connection.session_, answer);
      connection.resume();
    };
  }

  size_t read(char* bytes, size_t size) {
    if (!called_) note_call(rank_ >= 0 ? rank_ : wire::claimed_rank({bytes, size}));
    const bool ready = node_.roster() != nullptr && channel_.queued() < most_buffered;
    if (context_.trace) request_.assign(bytes, std::min(size, wire::longest_message));
    const size_t used = ready ? session_.feed(bytes, size) : 0;
    if (context_.trace && used > 0) trace_exchange(used);
    channel_.set_reading(used > 0 || size < most_buffered);
    return used;
  }

  void note_call(int rank) {
    if (called_ || !node_.sessions().is_local(rank)) return;
    called_ = true;
    rank_ = rank;
    node_.call(id_, Protocol::Wire, rank);
  }

  void trace_exchange(size_t request_size) {
    context_.trace(
        fmt::format("rank {} asks: {}", rank_, wire::summarize(request_.substr(0, request_size))));
    request_.clear();
    if (!replies_.empty()) trace_reply(std::exchange(replies_, {}));
  }

  void trace_reply(std::string_view bytes) {
    context_.trace(fmt::format("rank {} gets: {}", rank_, wire::summarize(bytes)));
  }

  void close() {
    channel_.close();
    node_.hang_up(id_);
    if (auto self = service_.connections_.extract(id_)) context_.loop.bury(self.mapped());
  }

  // From its first collective call, a process is inside MPI.
  bool join() {
    if (alone_ && !node_.alone()) {
      node_.notice(rules::wording::second_process(rank_, context_.step().node_name));
    }
    if (alone_ || node_.join(id_)) return true;
    close();
    return false;
  }

  void send(std::string_view bytes) override {
    channel_.send(bytes);
    if (!context_.trace) return;
    channel_.is_reading_input() ? void(replies_ += bytes) : trace_reply(bytes);
  }

  const wire::Identity* identify(int claimed) override {
    note_call(claimed);
    if (!called_) return nullptr;
    const exchange::Roster& roster = *node_.roster();
    // Plain Slurm would run a helper program that a rank starts as a world of its own too.
    if (!world_) alone_ = node_.alone() || node_.sessions().is_second(id_);
    if (alone_) {
      if (!world_) {
        world_ = std::make_shared<WireWorld>(exchange::Roster::of_one(""), std::vector{0}, Pairs());
      }
      identity_ = {0, 1, 0, fmt::format("process{}.{}", id_, context_.job_name())};
    } else {
      world_ = service_.world_;
      identity_ = {rank_, roster.size(), roster.appnum_of_rank[rank_], context_.job_name()};
      if (context_.birth()) {
        identity_.parent_job = context_.job_name(context_.birth()->parent.world);
      }
    }
    identity_.universe = std::max(context_.room(), identity_.size);
    return &identity_;
  }

  bool put(std::string_view key, std::string_view value) override {
    return join() && world_->put(key, value);
  }

  std::optional<std::string_view> get(std::string_view key) override {
    if (key == key_of_mpich_4_2) finalizes_at_exit_ = join();
    return world_->table().view().find(key);
  }

  void fence() override {
    if (!join()) return;
    if (alone_) {
      world_->reveal(world_->take_unfenced());
      return session_.finish_fence();
    }
    fencing_ = true;
    if (node_.arrive(id_)) node_.contribute({Protocol::Wire, {}}, world_->take_unfenced());
  }

  WireWorld::AttributeKey attribute_key(std::string_view key) const {
    return {node_.sessions().since(id_), std::string(key)};
  }

  bool put_node_attribute(std::string_view key, std::string_view value) override {
    if (!join()) return false;
    const WireWorld::AttributeKey full_key = attribute_key(key);
    if (!world_->put_attribute(full_key, value)) return false;
    service_.for_each_connection([&](Connection& other) {
      if (other.world_ != world_ || other.awaited_ != full_key) return;
      other.awaited_.reset();
      node_.await_neighbour(other.id_, false);
      other.session_.finish_node_attribute(value);
      other.resume();
    });
    return true;
  }

  void get_node_attribute(std::string_view key, bool wait) override {
    if (wait && !join()) return;
    const auto value = world_->attribute(attribute_key(key));
    if (value || !wait || alone_) return session_.finish_node_attribute(value);
    awaited_ = attribute_key(key);
    node_.await_neighbour(id_, true);
  }

  void name(wire::NameRequest request, std::string_view name, std::string_view port) override {
    using Verb = exchange::NameQuestion::Verb;
    const Verb verb = request == wire::NameRequest::Publish  ? Verb::Publish
                      : request == wire::NameRequest::Lookup ? Verb::Lookup
                                                             : Verb::Unpublish;
    node_.ask(exchange::NameQuestion{verb, std::string(name), std::string(port)},
              later([](wire::Session& session, const auto& found) { session.finish_name(found); }));
  }

  void find_topology() override {
    service_.topology_.file_for_caller(
        rank_, channel_.socket(),
        later([](wire::Session& session, const auto& file) { session.finish_topology(file); }));
  }

  void finalize() override { node_.finalize(id_); }

  // MPICH up to 4.0 waits to be killed. Cut off, a process that is alone exits by itself.
  void abort(int exit_code, std::string_view /*message*/) override {
    if (!alone_ || node_.alone()) node_.abort(rank_, exit_code);
    if (alone_) close();
  }

  void spawn(SpawnRequest request) override {
    const auto finish = [&context = context_](wire::Session& session, std::optional<World> world) {
      world ? session.finish_spawn(context.job_name(*world)) : session.finish_spawn(std::nullopt);
    };
    context_.spawn({id_, rank_, Protocol::Wire, channel_.socket(), later(finish)},
                   std::move(request));
  }

  void protocol_error(std::string_view what) override {
    if (called_) node_.notice(rules::wording::bad_request(rank_, context_.step().node_name, what));
    close();
  }

  std::string_view table_locator() override { return world_->table().locator(); }
  size_t table_size() override { return world_->table().size(); }

  WireService& service_;
  Context& context_;
  rules::Node& node_;
  rules::ProcessId id_;
  int rank_;
  bool called_ = false;
  bool alone_ = false;
  bool finalizes_at_exit_ = false;
  wire::Identity identity_;
  std::shared_ptr<WireWorld> world_;
  io::Channel channel_;
  wire::Session session_;
  bool fencing_ = false;
  std::optional<WireWorld::AttributeKey> awaited_;
  // For the trace, in which a request comes before its replies.
  std::string request_, replies_;
};

void WireService::connect(Fd socket, int rank) {
  const rules::ProcessId id = ++context_.last_process;
  connections_[id] = std::make_shared<Connection>(*this, id, std::move(socket), rank);
}

void WireService::for_each_connection(const std::function<void(Connection&)>& visit) {
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    const rules::ProcessId id = entry->first;
    visit(*entry->second);
    entry = connections_.upper_bound(id);
  }
}

void WireService::open_port() {
  if (port_listener_) return;
  require_socket_owners();
  Fd listener = listen_on_loopback();
  port_ = port_of(listener.get());
  port_listener_.emplace(context_.loop, std::move(listener), io::Listener::Callers::ThisUser,
                         [this](Fd socket) {
                           send_without_delay(socket.get());
                           connect(std::move(socket), -1);
                         });
}

Edits WireService::admit(int rank, Fd socket) {
  const std::string number = std::to_string(rank);
  Edits edits = {Edit::set("PMI_RANK", number),
                 Edit::set("PMI_SIZE", std::to_string(context_.step().layout.tasks())),
                 Edit::set("PMI_JOBID", context_.step().id())};
  if (context_.birth()) edits.push_back(Edit::set("PMI_SPAWNED", "1"));
  if (socket) {
    connect(std::move(socket), rank);
    return edits;
  }
  open_port();
  extend(edits,
         {Edit::set("PMI_PORT", fmt::format("127.0.0.1:{}", port_)), Edit::set("PMI_ID", number)});
  return edits;
}

void WireService::open_world() {
  if (!context_.node.alone()) {
    world_ = std::make_shared<WireWorld>(*context_.node.roster(), context_.step().local_ranks,
                                         context_.birth() ? context_.birth()->preput : Pairs());
  }
  for_each_connection([](Connection& connection) { connection.resume(); });
}

void WireService::release() {
  const size_t before = world_->table().size();
  world_->table().publish();
  const bool carried_data = world_->table().size() > before;
  // All are released before any goes on, or its next fence would be released with this one.
  for_each_connection([&](Connection& connection) { connection.release_from_fence(carried_data); });
  for_each_connection([](Connection& connection) { connection.resume(); });
}

void WireService::drain(int rank) {
  for_each_connection([rank](Connection& connection) { connection.drain(rank); });
}

}  // namespace mpicheck::agent
