// The life of a node's agent, without I/O: events are method calls, and actions go to the Port.
//
//   tasks ask ─▶ they start on Slurm's server ─────────────────────────▶ leave
//             ─▶ they start on the bridge ─▶ serve until all have ended ─▶ leave
//             ─▶ the step is refused ─▶ they are turned away ───────────▶ leave
//
// The link to the hub comes and goes beside this, and nothing waits for it until a rank calls PMI.
#pragma once

#include "pmishim/exchange/requests.hpp"
#include "pmishim/rules/ending.hpp"
#include "pmishim/rules/names.hpp"
#include "pmishim/rules/node/admission.hpp"
#include "pmishim/rules/node/brood.hpp"
#include "pmishim/rules/node/dialer.hpp"
#include "pmishim/rules/node/download.hpp"
#include "pmishim/rules/node/offshoot.hpp"
#include "pmishim/rules/node/sessions.hpp"

namespace mpicheck::rules {

class Node : Brood::Port, Offshoot::Port {
 public:
  class Port {
   public:
    virtual ~Port() = default;
    virtual void dial() = 0;
    virtual void transmit(const exchange::Frame& frame) = 0;
    virtual void start_task(size_t task, exchange::Choice server, const Messages& to_say) = 0;
    virtual void refuse_task(size_t task, int exit_code) = 0;
    virtual exchange::FeedAddress offer_to_feed() = 0;
    virtual void follow(const exchange::FeedAddress& parent) = 0;
    virtual void forward(const exchange::Piece& piece) = 0;
    virtual void open_world() = 0;
    virtual void deliver(const exchange::Group& group, std::string_view bytes) = 0;
    virtual void release(const exchange::Group& group) = 0;
    virtual void fetch_own_data(int rank, exchange::Requests::OnAnswer on_answer) = 0;
    // For the site's log.
    virtual void named_to_log() = 0;
    virtual void program_called() = 0;
    virtual void step_stopped(Reason reason, int exit_code) = 0;
    virtual void trace(const std::string& text) = 0;
    // These two only where the hub cannot be reached.
    virtual void say(const Message& message) = 0;
    virtual void kill_step(Reason reason) = 0;
    virtual void leave() = 0;
  };

  // For a step that spawns, or has been spawned.
  class FamilyPort {
   public:
    virtual ~FamilyPort() = default;
    virtual void dial_family() = 0;
    virtual void transmit_to_family(const exchange::Frame& frame) = 0;
    virtual void dismiss(Serial serial) = 0;
    virtual bool is_task(ProcessId spawner) = 0;
    virtual void set_exit_code(int code) = 0;
    virtual void kill_spawner(ProcessId id) = 0;
    virtual void kill_tasks() = 0;
  };

  Node(Port& port, Setup setup, FamilyPort* family_port = nullptr);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Calls the hub, while the check is still at work.
  void begin();

  // Tasks. `task_ended` may come a second time, with the status.
  void task_asks(size_t task, Wish wish);
  void task_ended(size_t index, std::optional<int> wait_status);

  // Their processes. One that may not `join` must be cut off.
  void call(ProcessId id, Protocol protocol, int rank);
  bool join(ProcessId id);
  bool arrive(ProcessId id) { return sessions_.arrive(id); }
  void await_neighbour(ProcessId id, bool waiting) { sessions_.await_neighbour(id, waiting); }
  void finalize(ProcessId id);
  void hang_up(ProcessId id);
  void contribute(exchange::Group group, std::string_view bytes);
  void ask(exchange::Question question, exchange::Requests::OnAnswer on_answer);
  void abort(int rank, int code);
  void notice(Message message) override { send(exchange::Notice{std::move(message)}); }

  // The steps that they spawn, each from the start of its srun to the end.
  void adopt(Serial serial, Brood::Spawn spawn);
  void child_ended(Serial serial, int wait_status);
  bool has_children() const { return brood_.any_run(); }
  // Null unless this step has been spawned.
  Offshoot* offshoot() { return offshoot_ ? &*offshoot_ : nullptr; }

  // The link to the hub.
  uint64_t link_position() const { return link_.position(); }
  void connected();
  void welcomed(uint64_t hubs_position);
  void receive(std::string_view frame);
  void disconnected(Dialer::Break how);

  // The link to the parent.
  void fed_directly(bool direct);
  void receive(const exchange::Piece& piece);

  void tick();
  bool needs_ticks() const;
  void fail(const std::string& cause);

  const Setup& setup() const { return setup_; }
  const Sessions& sessions() const { return sessions_; }
  const exchange::Roster* roster() const { return roster_ ? &*roster_ : nullptr; }
  // Each MPI process is then a world of its own, and the roster has one rank.
  bool alone() const { return alone_; }

 private:
  enum class Phase { Active, Refused, Leaving, Gone };
  struct Task {
    bool asked = false;
    bool ended = false;
    std::optional<int> wait_status;
  };

  void send(const exchange::Up& message);
  void advance() override;
  void start_tasks();
  void take_seat();
  void consider_leaving();
  void say_bye(Presence presence, const std::string& cause = "");
  void report_departures();
  std::optional<exchange::Wait> wait() const;
  void report_wait(const std::optional<exchange::Wait>& wait);
  bool needs_hub(const exchange::Wait& wait) const;
  void count_time_without_hub(const std::optional<exchange::Wait>& wait);
  void count_lone_wait();
  void give_up_on_hub();
  bool may_outlive_hub() const;
  void finish_download();
  void finish_fence(const exchange::Group& group, std::string_view bytes);

  void handle(const exchange::Ack& /*ack*/) {}
  void handle(const exchange::Decision& decision);
  void handle(const exchange::Follow& follow);
  void handle(const exchange::Seating& seating);
  void handle(const exchange::Alone& alone);
  void handle(const exchange::Piece& piece) { receive(piece); }
  void handle(const exchange::Release& release);
  void handle(const exchange::Stop& stop);
  void handle(const exchange::Log& /*log*/) { port_.named_to_log(); }
  void handle(const exchange::Request& request);
  void handle(const exchange::Reply& reply) { requests_.close(reply); }
  void handle(const exchange::News& news) { brood_.hear(news); }

  void ask_family(exchange::Question question, exchange::Requests::OnAnswer on_answer);
  void dismiss(Serial serial) override { family_port_->dismiss(serial); }
  void end_parent(ProcessId spawner, const exchange::Mishap& mishap) override;
  void dial_family() override { family_port_->dial_family(); }
  void transmit_to_family(const exchange::Frame& frame) override {
    family_port_->transmit_to_family(frame);
  }
  void hear_family(const exchange::Down& message) override;
  void say(const Message& message) override { port_.say(message); }

  Port& port_;
  FamilyPort* family_port_;
  const Setup setup_;
  Phase phase_ = Phase::Active;
  Admission admission_{setup_};
  Sessions sessions_{setup_.step.local_ranks};
  Dialer dialer_;
  Download download_;
  exchange::Link link_;
  exchange::Requests requests_;
  std::optional<Names> own_names_ = Names();  // A process that is alone needs no hub for these.
  Brood brood_{*this};
  std::optional<Offshoot> offshoot_;

  std::vector<Task> tasks_;
  size_t ended_ = 0;
  std::set<size_t> unreported_;  // tasks whose end the hub has yet to hear of
  exchange::Choice decision_ = exchange::Choice::Open;
  std::optional<exchange::Roster> roster_;
  bool may_be_shell_ = false;
  bool alone_ = false;
  int exit_code_ = 1;  // once refused

  // What the hub has been told.
  std::string vote_sent_, wait_sent_;
  Messages findings_sent_;
  bool seat_sent_ = false;
  bool call_sent_ = false;
  bool names_sent_ = false;
  std::optional<exchange::Abort> abort_sent_;

  exchange::Round waited_in_ = 0;
  delay::Ticks waited_ = 0;
  delay::Ticks without_hub_ = 0;
  delay::Ticks lone_wait_ = 0;
  delay::Ticks lingered_ = 0;
  delay::Ticks stopped_for_ = 0;
};

}  // namespace mpicheck::rules
