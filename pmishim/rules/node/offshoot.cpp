#include "pmishim/rules/node/offshoot.hpp"

#include <csignal>

#include "pmishim/rules/ending.hpp"
#include "pmishim/rules/wording.hpp"

namespace mpicheck::rules {

using namespace exchange;

Offshoot::Offshoot(Port& port, const Setup& setup, const Birth& birth)
    : port_(port), setup_(setup), birth_(birth) {
  send(Enrolment{setup.step.number, setup.step.local_ranks});
}

void Offshoot::begin() {
  if (dialer_.start()) port_.dial_family();
}

void Offshoot::ask(Question question, Requests::OnAnswer on_answer) {
  if (has_given_up_) return on_answer(std::nullopt);
  send(requests_.open(-1, std::move(question), std::move(on_answer)));
}

void Offshoot::count_begun(int rank) {
  if (begun_.insert(rank).second && begun_.size() == setup_.step.local_ranks.size()) send(Begun{});
}

void Offshoot::start(int rank) {
  if (!birth_.parent_is_mpi) count_begun(rank);
}

void Offshoot::call(int rank, Protocol protocol) {
  if (protocol == birth_.protocol) count_begun(rank);
}

std::string Offshoot::place() const {
  return setup_.step.node_name + " of the spawned step " + setup_.step.id();
}

void Offshoot::abort(const Abort& abort) {
  send(Mishap{wording::aborted(abort, place()), exit_code_for(abort)});
}

void Offshoot::depart(const Departure& departure) {
  const int status = departure.wait_status.value_or(0);
  const int exit_code = exit_code_for(departure);
  if (begun_.count(departure.rank) == 0) {
    if (departure.wait_status) send(Mishap{wording::never_began(departure, place()), exit_code});
  } else if (departure.inside_mpi && fault_in(status)) {
    send(Mishap{wording::died_inside_mpi(departure, place()), exit_code});
  } else if (departure.inside_mpi && birth_.parent_is_mpi) {
    // SIGTERM mostly means that the whole job is ending, and the parent may be writing a
    // checkpoint.
    send(Mishap{wording::child_left_mpi(departure, place()), exit_code,
                signal_in(status) == SIGTERM ? setup_.join.settings.timeout() : delay::left_alone});
  }
}

void Offshoot::connected() {
  dialer_.connected();
  link_.connect([this](const Frame& frame) { port_.transmit_to_family(frame); });
}

void Offshoot::welcomed(uint64_t hubs_position) {
  link_.expect_from(hubs_position);
  dialer_.welcomed();
  unlinked_for_ = refused_for_ = 0;
  port_.advance();
}

void Offshoot::receive(std::string_view frame) {
  const auto message = link_.receive<Down>(frame);
  if (!message) return;
  const auto* reply = std::get_if<Reply>(&*message);
  reply ? requests_.close(*reply) : port_.hear_family(*message);
}

void Offshoot::disconnected(Dialer::Break how) {
  link_.disconnect();
  if (dialer_.broke(how)) port_.dial_family();
  if (dialer_.hub_is_gone()) give_up();
}

void Offshoot::tick() {
  if (is_linked() || has_given_up_) return;
  const bool is_needed = !dialer_.ever_welcomed() || requests_.awaited().has_value();
  if (dialer_.tick(is_needed ? 1 : delay::longest_redial)) port_.dial_family();
  unlinked_for_ += is_needed ? 1 : 0;
  // A hub that is killed with input unread resets its links, and does not close them.
  const bool is_refused = dialer_.last_break() == Dialer::Break::Refused;
  refused_for_ = is_refused ? refused_for_ + 1 : 0;
  if (refused_for_ < delay::left_alone && unlinked_for_ < setup_.join.settings.timeout()) return;
  port_.say(wording::family_unreachable(place()));
  give_up();
}

// The first step has ended, or cannot be reached, so nobody would end this one.
void Offshoot::give_up() {
  if (std::exchange(has_given_up_, true)) return;
  requests_.fail_all_to(-1);
  port_.hear_family(Stop{});
}

}  // namespace mpicheck::rules
