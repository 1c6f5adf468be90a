#include "pmishim/agent/bridge.hpp"

namespace mpicheck::agent {

using exchange::Subject;

Bridge::Bridge(Loop& loop, Team& team, Ranks& ranks, const Settings& settings, std::string folder)
    : watchdog_(loop, team, ranks, settings),
      context_{loop, team, ranks, watchdog_},
      folder_(std::move(folder)),
      wire_(context_) {
  team.on_letter = [this](const exchange::Letter& letter) { receive(letter); };
  team.on_gathered = [this](const exchange::Chunk& chunk) {
    chunk.topic == exchange::Topic::Pmix ? pmix_.value().receive(chunk) : wire_.receive(chunk);
  };
}

void Bridge::start_ranks(bool step_is_known_to_bridge) {
  const exchange::Roster* roster = context_.team.roster();
  if (!roster && !step_is_known_to_bridge) return;
  for (Rank& rank : context_.ranks.all()) {
    if (rank.state != Rank::State::Asking) continue;
    const Offer& offer = rank.plan.offer;
    // While the nodes meet, libpmix can start up and a wire client can load its libraries.
    if (offer.pmix && !pmix_) pmix_.emplace(context_, folder_, offer.pmix_shared_store);
    if (roster || (!offer.pmix && !offer.may_call_srun)) start(rank);
  }
  if (!roster) return;
  wire_.open();
  if (!pmix_) return;
  for (const auto& letter : std::exchange(early_pmix_letters_, {})) pmix_->receive(letter);
}

void Bridge::start(Rank& rank) {
  const Offer& offer = rank.plan.offer;
  launch::Start start{offer.edits, true, offer.wire && !offer.by_port, folder_};
  if (offer.wire) extend(start.edits, wire_.admit(rank));
  if (offer.pmix) extend(start.edits, pmix_.value().admit(rank));
  if (offer.wire || offer.pmix) {
    start.edits.push_back(Edit::set(launch::bridged_variable, context_.step().id()));
  }
  rank.pmi_socket = Fd();
  rank.state = Rank::State::Running;
  Ranks::reply(rank, start);
}

void Bridge::rank_ended(const Rank& rank) {
  // Its finalize or abort may still be on the way.
  context_.loop.run_posted();
  wire_.drain(rank);
  watchdog_.rank_ended(rank);
}

void Bridge::receive(const exchange::Letter& letter) {
  switch (letter.subject) {
    case Subject::Stalled:
    case Subject::Present:
      return watchdog_.receive(letter);
    case Subject::NameRequest:
    case Subject::NameReply:
      return wire_.names().receive(letter);
    case Subject::Notice:
      if (notices_.insert(letter.bytes).second) context_.ranks.say(letter.bytes);
      return;
    default:
      pmix_ ? pmix_->receive(letter) : early_pmix_letters_.push_back(letter);
  }
}

}  // namespace mpicheck::agent
