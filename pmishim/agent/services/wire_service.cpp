#include "pmishim/agent/services/wire_service.hpp"

#include "pmishim/agent/io/socket_guard.hpp"
#include "pmishim/agent/io/tcp.hpp"
#include "pmishim/wire/mapping.hpp"

namespace mpicheck::agent {
namespace {

constexpr size_t most_node_attributes = 1 << 14;
// A client that sends without reading is made to wait.
constexpr size_t most_buffered = 2 * wire::longest_message;

}  // namespace

class WireService::Connection : wire::Backend {
 public:
  Connection(WireService& service, Fd socket, Rank* rank)
      : service_(service),
        context_(service.context_),
        rank_(rank),
        channel_(context_.loop, std::move(socket)),
        session_(*this) {
    channel_.on_input = [this](char* bytes, size_t size) {
      const bool ready = service_.open_ && channel_.queued() < most_buffered;
      const size_t used = ready ? session_.feed(bytes, size) : 0;
      channel_.set_reading(used > 0 || size < most_buffered);
      return used;
    };
    channel_.on_drained = [this] { resume(); };
    channel_.on_end = [this](int /*error*/) { channel_.close(); };
  }

  bool is_finished() const { return !channel_.is_open() && !naming_; }
  void resume() { channel_.offer_input(); }
  void drain(const Rank& rank) {
    if (rank_ == &rank) channel_.read_now();
  }

  void release_from_fence() {
    if (!std::exchange(fencing_, false)) return;
    session_.finish_fence();
  }

  void offer_attribute(const AttributeKey& key, std::string_view value) {
    if (awaited_ != key) return;
    awaited_.reset();
    session_.finish_node_attribute(value);
    resume();
  }

 private:
  void send(std::string_view bytes) override { channel_.send(bytes); }

  const wire::Identity* identify(int claimed) override {
    if (!rank_) rank_ = context_.ranks.find(claimed);
    if (!rank_) return nullptr;
    const exchange::Roster& roster = *context_.team.roster();
    identity_ = {rank_->number, roster.size(), roster.appnum_of_rank[rank_->number],
                 context_.job_name()};
    return &identity_;
  }

  bool put(std::string_view key, std::string_view value) override {
    if (service_.unfenced_.size() > exchange::largest_contribution) return false;
    store::append_record(service_.unfenced_, {key, value});
    return true;
  }

  std::optional<std::string_view> get(std::string_view key) override {
    return service_.table_.view().find(key);
  }

  void fence() override {
    if (rank_->in_fence) return protocol_error("a second fence while in one");
    fencing_ = true;
    service_.arrive(*rank_);
  }

  // A session counts from its first collective call: a preload may init in every process.
  AttributeKey attribute_key(std::string_view key) {
    rank_->wire.begin();
    return {rank_->wire.begun, std::string(key)};
  }

  bool put_node_attribute(std::string_view key, std::string_view value) override {
    if (service_.node_attributes_.size() >= most_node_attributes) return false;
    const AttributeKey full_key = attribute_key(key);
    service_.node_attributes_[full_key] = value;
    context_.watchdog.wait_begun();
    for (Connection& other : service_.connections_) other.offer_attribute(full_key, value);
    return true;
  }

  void get_node_attribute(std::string_view key, bool wait) override {
    const auto value = service_.node_attribute({rank_->wire.done() + 1, std::string(key)});
    if (value || !wait) return session_.finish_node_attribute(value);
    awaited_ = attribute_key(key);
    context_.watchdog.wait_begun();
  }

  void name(wire::NameRequest request, std::string_view name, std::string_view port) override {
    naming_ = true;
    service_.names_.ask(request, name, port, [this](std::optional<std::string_view> result) {
      naming_ = false;
      session_.finish_name(result);
      resume();
    });
  }

  void finalize() override { rank_->wire.open = false; }
  void abort(int exit_code, std::string_view /*message*/) override {
    context_.abort(rank_->number, exit_code);
  }
  void refuse_spawn() override { context_.refuse_spawn(); }

  // Only a rank can break its step. A stray caller of the port just loses its connection.
  void protocol_error(std::string_view what) override {
    channel_.close();
    if (!rank_) return;
    context_.team.fail(1, fatal_message(fmt::format("rank {} on node {} sent {}", rank_->number,
                                                    context_.step().node_name, what),
                                        "bad-request"));
  }

  std::string_view table_locator() override { return service_.table_.locator(); }
  size_t table_size() override { return service_.table_.size(); }

  WireService& service_;
  const Context& context_;
  Rank* rank_;
  wire::Identity identity_;
  Channel channel_;
  wire::Session session_;
  bool fencing_ = false;
  bool naming_ = false;
  std::optional<AttributeKey> awaited_;
};

WireService::WireService(const Context& context) : context_(context), names_(context.team) {}

WireService::~WireService() = default;

void WireService::connect(Fd socket, Rank* rank) {
  connections_.emplace_back(*this, std::move(socket), rank);
}

Edits WireService::admit(Rank& rank) {
  const std::string number = std::to_string(rank.number);
  Edits edits = {Edit::set("PMI_RANK", number),
                 Edit::set("PMI_SIZE", std::to_string(context_.step().layout.tasks())),
                 Edit::set("PMI_JOBID", context_.step().id())};
  if (!rank.plan.offer.by_port) {
    connect(std::move(rank.pmi_socket), &rank);
    return edits;
  }
  if (!port_listener_) {
    require_socket_owners();
    Fd listener = listen_on_loopback();
    port_ = port_of(listener.get());
    port_listener_.emplace(context_.loop, std::move(listener), [this](Fd socket) {
      connections_.remove_if([](const Connection& one) { return one.is_finished(); });
      tune(socket.get(), 0);
      connect(std::move(socket), nullptr);
    });
  }
  extend(edits,
         {Edit::set("PMI_PORT", fmt::format("127.0.0.1:{}", port_)), Edit::set("PMI_ID", number)});
  return edits;
}

void WireService::open() {
  if (std::exchange(open_, true)) return;
  const std::string mapping = wire::format_mapping(context_.team.roster()->node_of_rank);
  std::string records;
  if (!mapping.empty()) store::append_record(records, {wire::mapping_key, mapping});
  table_.append(records);
  table_.publish();
  const std::vector<int>& local = context_.step().local_ranks;
  node_attributes_[{0, "localRanksCount"}] = std::to_string(local.size());
  node_attributes_[{0, "localRanks"}] = fmt::format("{}", fmt::join(local, ","));
  for (Connection& connection : connections_) connection.resume();
}

std::optional<std::string_view> WireService::node_attribute(const AttributeKey& key) const {
  auto found = node_attributes_.find(key);
  if (found == node_attributes_.end()) found = node_attributes_.find({0, key.second});
  if (found == node_attributes_.end()) return std::nullopt;
  return found->second;
}

void WireService::arrive(Rank& rank) {
  rank.in_fence = true;
  rank.wire.begin();
  context_.watchdog.wait_begun();
  if (++arrived_ < context_.ranks.all().size()) return;
  arrived_ = 0;
  context_.team.gather().contribute(exchange::Topic::Table, std::exchange(unfenced_, {}));
}

void WireService::receive(const exchange::Chunk& chunk) {
  table_.append(chunk.bytes);
  if (!chunk.last) return;
  table_.publish();
  for (Rank& rank : context_.ranks.all()) rank.in_fence = false;
  context_.watchdog.wait_over();
  // All are released before any goes on, or its next fence would be released with this one.
  for (Connection& connection : connections_) connection.release_from_fence();
  for (Connection& connection : connections_) connection.resume();
}

void WireService::drain(const Rank& rank) {
  for (Connection& connection : connections_) connection.drain(rank);
}

}  // namespace mpicheck::agent
