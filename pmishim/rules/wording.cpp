#include "pmishim/rules/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/wait.h>

#include <cstring>

#include "launch/unchecked.hpp"

namespace mpicheck::rules::wording {
namespace {

using exchange::Departure;

constexpr size_t most_names = 4;
constexpr size_t most_late_nodes = 8;
constexpr const char* one_program_at_a_time =
    "Run one MPI program at a time in each task, or give each its own srun. To run independent "
    "copies, use --mpi-check=off.";
constexpr const char* no_libpmi =
    "`mpi-check run` needs Slurm's library libpmi to connect several nodes, but it is not on this "
    "node";
constexpr const char* longer_timeout = "To wait longer, set SLURM_MPI_CHECK_TIMEOUT.";

Message ending(Kind kind, std::string sentence, std::string remedy = "") {
  return {kind, Severity::Error, std::move(sentence), {}, std::move(remedy), Action::EndedStep};
}

std::string rank_on(int rank, const std::string& node) {
  return fmt::format("rank {} on node {}", rank, node);
}

int64_t in_seconds(delay::Ticks ticks) {
  return std::chrono::ceil<std::chrono::seconds>(ticks * delay::tick).count();
}

Message waiting(const Settings& settings, const std::string& for_whom, std::string remedy = "") {
  return {
      Kind::Waiting,
      Severity::Warning,
      fmt::format("still waiting after {} s for {}", in_seconds(settings.notice_after()), for_whom),
      {},
      std::move(remedy)};
}

}  // namespace

std::string nodes_named(Words names) {
  const size_t more = names.size() - std::min(names.size(), most_names);
  names.resize(names.size() - more);
  return (names.size() > 1 ? "nodes " : "node ") + join(names, ", ") +
         (more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string how_it_went(const Departure& departure) {
  if (departure.of == Departure::Of::Process) return "quit without calling MPI_Finalize";
  if (departure.of == Departure::Of::UnstartedTask) return "ended before its program started";
  if (!departure.wait_status) return "ended";
  const int status = *departure.wait_status;
  if (!WIFSIGNALED(status)) return fmt::format("exited with code {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

Message too_late_to_bridge(int rank) {
  return {Kind::SplitWorld,
          Severity::Error,
          fmt::format("rank {} needs mpi-check to connect it, but other ranks have already "
                      "connected through Slurm",
                      rank),
          {},
          "Build all programs of the step with the same MPI, or use --mpi-check=bridge.",
          Action::Refused};
}

Message cannot_meet(const Messages& reasons_to_bridge) {
  Message message{Kind::NoLibpmi,
                  Severity::Error,
                  no_libpmi,
                  {},
                  "Ask an admin to install libpmi or the mpi-check plugin.",
                  Action::Refused};
  for (const Message& reason : reasons_to_bridge) message.evidence.push_back(reason.sentence);
  return message;
}

Message hub_out_of_reach(Reach reach) {
  if (reach == Reach::None) return launch::unchecked(no_libpmi);
  return launch::unchecked(
      reach == Reach::Meeting
          ? "the nodes could not find one another through Slurm's library libpmi"
          : "SrunPortRange has no free port for mpi-check, and the nodes cannot reach srun's host "
            "on any other port");
}

Message node_without_agent(const std::string& node, const std::string& cause) {
  return launch::unchecked(fmt::format("on node {}, {}", node, cause));
}

Message still_waiting(const Words& unreachable, const std::vector<Ranks>& late,
                      const Settings& settings) {
  Words parts;
  if (!unreachable.empty()) {
    parts.push_back(nodes_named(unreachable) +
                    (unreachable.size() > 1 ? ", which do not answer" : ", which does not answer"));
  }
  for (const auto& [ranks, node] : late) {
    if (parts.size() == most_late_nodes) {
      parts.emplace_back("more nodes");
      break;
    }
    parts.push_back(ranks.empty() ? "tasks on node " + node
                                  : fmt::format("rank{} {} on node {}", ranks.size() > 1 ? "s" : "",
                                                number_ranges(ranks), node));
  }
  return waiting(settings,
                 parts.empty() ? "the other tasks to start MPI or end" : join(parts, "; "));
}

Message waiting_for_hub(const Settings& settings) {
  return waiting(
      settings, "the step's other nodes, which this one cannot reach",
      "Ask an admin whether the nodes can connect to srun's host on the ports of SrunPortRange.");
}

Message left_mpi(const Departure& departure, const std::string& node) {
  Message message{
      Kind::RankLeft, Severity::Warning,
      fmt::format(
          "{} quit without calling MPI_Finalize, and other ranks are still running {} s later",
          rank_on(departure.rank, node), in_seconds(delay::left_alone))};
  if (departure.of == Departure::Of::Task) {
    message.evidence = {"its task " + how_it_went(departure)};
  }
  message.remedy =
      "If it crashed, the others may wait for ever, so cancel the step. A wrapper script should "
      "exit with the status of its MPI program.";
  return message;
}

Message second_process(int rank, const std::string& node) {
  return {Kind::SecondProcess,
          Severity::Warning,
          fmt::format("a second process of {} started MPI while the first was still running, so it "
                      "was not connected to the other ranks",
                      rank_on(rank, node)),
          {},
          one_program_at_a_time};
}

Message bad_request(int rank, const std::string& node, std::string_view what) {
  return {Kind::BadRequest, Severity::Error,
          fmt::format("{} sent {}, and was disconnected", rank_on(rank, node), what)};
}

Message bridge_failed(const std::string& node, const std::string& cause) {
  return {Kind::BridgeFailed, Severity::Error,
          fmt::format("mpi-check's helper process failed on node {}: {}", node, cause)};
}

Message aborted(const exchange::Abort& abort, const std::string& node) {
  return ending(Kind::Abort, fmt::format("{} aborted the MPI job with code {}",
                                         rank_on(abort.rank, node), abort.code));
}

Message died_inside_mpi(const Departure& departure, const std::string& node) {
  return ending(
      Kind::RankEnded,
      fmt::format("{} {} inside MPI", rank_on(departure.rank, node), how_it_went(departure)),
      "To let the other ranks go on, give srun -K0.");
}

Message awaited_rank_is_gone(const Departure& departure, const std::string& node) {
  const char* remedy = "";
  if (departure.of == Departure::Of::Task && departure.wait_status.value_or(0) == 0) {
    remedy =
        departure.inside_mpi
            ? "Every rank must call MPI_Finalize, or none."
            : "Every task must start and finish MPI. If only some should, use --mpi-check=off.";
  }
  return ending(Kind::RankEnded,
                fmt::format("{} {} while other ranks were waiting for it",
                            rank_on(departure.rank, node), how_it_went(departure)),
                remedy);
}

Message awaited_node_is_out(const std::string& node, Presence presence, const std::string& cause) {
  const auto because = [&](Kind kind, const std::string& what, const char* remedy = "") {
    return ending(kind, fmt::format("ranks are waiting for node {}, {}", node, what), remedy);
  };
  switch (presence) {
    case Presence::NeverStarted:
      return because(Kind::RankEnded, "whose tasks ended before their programs started");
    case Presence::OnSlurm:
      return because(
          Kind::SplitWorld,
          "whose tasks connected through Slurm while the others connected through mpi-check",
          "Give all nodes the same program and libraries, or use --mpi-check=bridge.");
    case Presence::NoPmi:
      return because(Kind::SplitWorld, "whose tasks run no MPI program",
                     "Every task must start MPI. If only some should, use --mpi-check=off.");
    case Presence::NoAgent:
    case Presence::AgentFailed:
      return because(Kind::BridgeFailed, "where mpi-check's helper process failed: " + cause,
                     "Ask an admin to run `mpi-check node` there, or leave the node out with -x.");
    case Presence::AgentDied:
      return ending(Kind::NodeLost,
                    fmt::format("mpi-check's helper process on node {} died", node));
    default:
      return because(Kind::RankEnded, "whose tasks have ended");
  }
}

Message nodes_lost(const Words& nodes, const Settings& settings) {
  return ending(Kind::NodeLost,
                fmt::format("waited {} s for {}", settings.timeout_seconds, nodes_named(nodes)),
                fmt::format("Check whether the node is down, cannot reach srun's host, is slow to "
                            "start its tasks, or lacks mpi-check. {}",
                            longer_timeout));
}

Message mixed_flavors(const Place& wire, const Place& pmix) {
  return ending(Kind::MixedFlavors,
                fmt::format("{} uses an MPI like MPICH (PMI protocol) and {} uses one like Open "
                            "MPI (PMIx protocol), so they cannot run as one MPI job",
                            rank_on(wire.rank, wire.node), rank_on(pmix.rank, pmix.node)),
                "Build all programs of the step with one MPI, or give each its own srun.");
}

Message clash(int rank, const std::string& node) {
  return ending(Kind::SecondProcess,
                fmt::format("two processes of {} started MPI at once", rank_on(rank, node)),
                one_program_at_a_time);
}

Message hub_unreachable(const std::string& node, const Settings& settings) {
  return ending(Kind::NodeLost,
                fmt::format("node {} could not reach mpi-check's coordinating process for {} s",
                            node, settings.timeout_seconds),
                fmt::format("Ask an admin whether the nodes can connect to srun's host on the "
                            "ports of SrunPortRange. {}",
                            longer_timeout));
}

Message hub_is_gone(const std::string& node, Reach reach) {
  if (reach == Reach::Meeting) {
    return ending(
        Kind::RankEnded,
        fmt::format("ranks on node {} are waiting for the first node, whose tasks have ended",
                    node));
  }
  return ending(Kind::NodeLost, fmt::format("ranks on node {} are waiting for mpi-check's "
                                            "coordinating process on srun's host, which died",
                                            node));
}

Message spawn_failed(const std::string& program, const std::string& cause) {
  return {Kind::Spawn, Severity::Error, fmt::format("cannot spawn {}: {}", program, cause)};
}

Message never_began(const Departure& departure, const std::string& place) {
  return ending(Kind::Spawn, fmt::format("{} {} without connecting to the program that spawned it",
                                         rank_on(departure.rank, place), how_it_went(departure)));
}

Message child_left_mpi(const Departure& departure, const std::string& place) {
  Message message =
      ending(Kind::RankEnded, rank_on(departure.rank, place) + " quit without calling MPI_Finalize",
             "To let the parent go on, give srun -K0.");
  if (departure.wait_status) message.evidence = {"its task " + how_it_went(departure)};
  return message;
}

Message spawned_step_ended(const std::string& program, const Departure& srun) {
  return ending(Kind::Spawn,
                fmt::format("the srun of the spawned program {} {}", program, how_it_went(srun)));
}

Message parent_lost(int rank, const std::string& program) {
  return {Kind::RankLeft, Severity::Warning,
          fmt::format("rank {} quit without calling MPI_Finalize {} s ago, so mpi-check is killing "
                      "the program {} that it spawned",
                      rank, in_seconds(delay::left_alone), program)};
}

Message family_unreachable(const std::string& place) {
  return ending(
      Kind::NodeLost, fmt::format("node {} cannot reach the step that started it", place),
      "Ask an admin whether the nodes can connect to one another on the ports of SrunPortRange.");
}

Message children_cut_short() {
  return {Kind::Spawn,
          Severity::Error,
          "the step was ended while programs that it had spawned were still running",
          {},
          "If you did not cancel it, give srun --wait=0, or let the parent wait for them."};
}

Message stranger_to_family() {
  return {Kind::NotServed,
          Severity::Error,
          "a rank tried to connect to a program that another srun has started",
          {},
          "Start both with one srun, as in `srun ./a : ./b`, or let one spawn the other."};
}

Message pmix_cannot_start(const std::string& cause) {
  return {Kind::NotServed,
          Severity::Error,
          "a rank cannot be connected to the others, because the PMIx server of mpi-check could "
          "not start",
          {cause},
          "Check the settings in ~/.pmix/mca-params.conf and your limits (ulimit -a), or ask your "
          "admin to check the node's libpmix."};
}

Message pmix_too_old(const Version& client, const Version& server) {
  return {Kind::NotServed,
          Severity::Error,
          "a rank cannot start MPI, because its PMIx library is too old for that of mpi-check",
          {fmt::format("The program has PMIx {} and mpi-check has {}.", fmt::join(client, "."),
                       fmt::join(server, "."))},
          "Use --mpi=pmix --mpi-check=off, or ask your admin to build mpi-check with PMIx 4 or 5."};
}

Message other_group_format(const Version& client, const Version& server) {
  return {Kind::NotServed,
          Severity::Error,
          "a rank tried to make a communicator from a group, which fails because the program and "
          "mpi-check have incompatible versions of the PMIx library",
          {fmt::format("The program has PMIx {} and mpi-check has {}. The data format changed in "
                       "4.2.4 and in 6.0.",
                       fmt::join(client, "."), fmt::join(server, "."))},
          "Use the MPI's own mpirun, or ask your admin to build mpi-check with the program's "
          "version of PMIx."};
}

Message as_warning(const Message& message) {
  return {message.kind, Severity::Warning, message.sentence, message.evidence};
}

Message ends_parent(Message message) {
  message.sentence += ", so the process that spawned it is killed";
  message.action = Action::Reported;
  return message;
}

}  // namespace mpicheck::rules::wording
