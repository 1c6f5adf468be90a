#include "pmishim/rules/hub/ballot.hpp"

namespace mpicheck::rules {

using namespace exchange;

void Ballot::cast(int node, Vote vote) {
  complete_ += vote.complete && !votes_[node].complete ? 1 : 0;
  vote.complete |= votes_[node].complete;
  most_ = std::max(most_, vote.need);
  const bool bridges = vote.taken == Choice::Bridge || vote.need == Need::Bridge;
  if (vote.need == Need::Refusal && !first_refuser_) first_refuser_ = node;
  if (decision_ == Choice::Open && !first_refuser_) {
    if (bridges || vote.taken == Choice::Slurm) {
      decision_ = bridges ? Choice::Bridge : Choice::Slurm;
    } else if (complete_ == votes_.size()) {
      decision_ = most_ == Need::Either ? Choice::Bridge : Choice::Slurm;
    }
  }
  votes_[node] = std::move(vote);
}

void Ballot::close(int node, Presence presence) {
  Vote vote = votes_[node];
  vote.complete = true;
  if (presence == Presence::NoAgent || presence == Presence::AgentFailed) {
    // A refusal stands, and must keep its words.
    if (vote.taken == Choice::Open && vote.need != Need::Refusal) vote.need = Need::Slurm;
    if (vote.taken == Choice::Open) vote.taken = Choice::Slurm;
  }
  cast(node, std::move(vote));
}

bool Ballot::any_started() const {
  return any(votes_, [](const Vote& vote) { return vote.taken != Choice::Open; });
}

std::optional<Ending> Ballot::refusal(const Census& census) const {
  if (!first_refuser_ || (complete_ < votes_.size() && refused_for_ < delay::short_agreement)) {
    return std::nullopt;
  }
  // A refusal at a rank's first call is about the step, and not about the node that was first.
  const Vote& first = votes_[*first_refuser_];
  if (first.taken == Choice::Bridge) return Ending{Reason::Refusal, first.exit_code, first.refusal};
  Tally tally;
  for (size_t node = 0; node < votes_.size(); ++node) {
    tally.add(static_cast<int>(node), votes_[node].refusal);
  }
  return Ending{Reason::Refusal, first.exit_code, tally.with_places(census)};
}

}  // namespace mpicheck::rules
