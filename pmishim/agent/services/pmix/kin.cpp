#include "pmishim/agent/services/pmix/kin.hpp"

#include "pmishim/agent/services/pmix/fetcher.hpp"

namespace mpicheck::agent {

using exchange::Answer;

std::optional<PmixKin::Members> PmixKin::members_of(const pmix_proc_t* names, size_t count) const {
  std::set<Member> members;
  for (const pmix_proc_t* name = names; name != names + count; ++name) {
    const std::string_view job = name->nspace;
    std::optional<World> world = job == first_ ? std::optional(0U) : std::nullopt;
    if (starts_with(job, first_ + "@")) world = to_number<World>(job.substr(first_.size() + 1));
    if (!world) return std::nullopt;
    members.insert({*world, std::max(static_cast<int>(name->rank), Member::every_rank)});
  }
  Members distinct;
  for (const Member& member : members) {
    const bool is_covered =
        !distinct.empty() && distinct.back() == Member{member.world, Member::every_rank};
    if (!is_covered) distinct.push_back(member);
  }
  return distinct;
}

bool PmixKin::are_own(const Members& members) const {
  return !any(members, [this](const Member& member) { return member.world != context_.world(); });
}

void PmixKin::introduce(std::set<World> worlds, const std::function<void(bool)>& then) {
  while (!worlds.empty() && sizes_.count(*worlds.begin()) > 0) worlds.erase(worlds.begin());
  if (worlds.empty()) return then(true);
  const World world = *worlds.begin();
  context_.node.ask(exchange::SizeQuestion{world}, [=](const Answer& size) {
    if (!size) return then(false);
    const auto [entry, is_new] = sizes_.emplace(world, decode<int>(*size));
    if (is_new) register_pmix_kin(context_.pmix_name(world), entry->second);
    introduce(worlds, then);
  });
}

void PmixKin::meet(std::string purpose, Members members, std::string bytes,
                   const OnMeeting& on_end) {
  if (context_.trace) context_.trace("the ranks ask: PMIx " + printable(purpose));
  exchange::MeetQuestion question{std::move(purpose), std::move(members), 0, 0, std::move(bytes)};
  const rules::Node& node = context_.node;
  std::set<World> worlds;
  for (const auto& [world, rank] : question.members) {
    worlds.insert(world);
    if (world != context_.world()) continue;
    if (rank == Member::every_rank && !node.alone()) {
      question.own_members = context_.step().layout.tasks();
      question.brought = static_cast<int>(context_.step().local_ranks.size());
    } else {
      ++question.own_members;
      question.brought += node.alone() || node.sessions().is_local(rank) ? 1 : 0;
    }
  }
  introduce(worlds, [this, question = std::move(question), on_end](bool are_known) {
    if (!are_known) return on_end(std::nullopt);
    context_.node.ask(question, [on_end](const Answer& answer) {
      on_end(answer ? std::optional(decode<exchange::Meeting>(*answer)) : std::nullopt);
    });
  });
}

void PmixKin::fetch(const Member& owner, const exchange::Requests::OnAnswer& on_answer) {
  if (owner.world == context_.world()) {
    return context_.node.ask(exchange::DataQuestion{owner.rank}, on_answer);
  }
  if (prefetched_.count(owner) > 0) return on_answer(std::nullopt);
  introduce({owner.world}, [=](bool is_known) {
    if (!is_known) return on_answer(std::nullopt);
    if (owner.rank == Member::every_rank) return on_answer("");
    context_.node.ask(exchange::KinDataQuestion{owner}, on_answer);
  });
}

void PmixKin::prefetch(const Members& members, const io::Callback& on_end) {
  Members owners;
  for (const auto& [world, rank] : members) {
    const bool is_all = rank == Member::every_rank;
    for (int one = is_all ? 0 : rank; one < (is_all ? sizes_.at(world) : rank + 1); ++one) {
      if (world != context_.world() && prefetched_.count({world, one}) == 0) {
        owners.push_back({world, one});
      }
    }
  }
  if (owners.empty()) return on_end();
  prefetch_pmix_data(context_, address_, owners, [this, owners, on_end] {
    prefetched_.insert(owners.begin(), owners.end());
    on_end();
  });
}

}  // namespace mpicheck::agent
