#include <boost/test/unit_test.hpp>

#include "check/plan.hpp"
#include "check/program/wrappers.hpp"

using namespace mpicheck;

namespace {

Facts facts_with(const Family& family, std::vector<Client> clients, const char* version = "4.1.6") {
  Facts facts;
  facts.command = {"app"};
  facts.target.kind = Target::Kind::Executable;
  facts.target.elf = std::make_shared<ElfFile>("");
  facts.calls_init = true;
  Runtime& runtime = facts.runtimes.emplace_back();
  runtime.family = &family;
  runtime.version = version;
  runtime.clients = std::move(clients);
  return facts;
}

Situation two_nodes(Server server) {
  Situation situation;
  situation.served = name_of(server);
  situation.layout = Layout::parse("2,2", "");
  return situation;
}

// Under pmi2, pmix, none and cray_shasta.
std::string outcomes(const Facts& facts, const Environment& env = {}) {
  Words names;
  for (const Server server : all_servers) {
    Situation situation = two_nodes(server);
    situation.env = env;
    names.push_back(name_of(assess(facts, situation).outcome));
  }
  return join(names, " ");
}

Plan plan_for(const Facts& facts, const Situation& situation, const Ticket& ticket) {
  return make_plan(facts, assess(facts, situation), situation, ticket);
}

const Client wire{Flavor::Pmi1Wire, Route::Wire};
const Client pmix{Flavor::Pmix, Route::Pmix, "libpmix.so.2"};
const Client libpmi{Flavor::LibPmi, Route::Srun, "libpmi.so.0"};
const Client libpmi2{Flavor::LibPmi2, Route::Wire, "libpmi2.so.0"};

}  // namespace

BOOST_AUTO_TEST_SUITE(check)

BOOST_AUTO_TEST_CASE(mpich_builds_that_no_package_offers) {
  BOOST_TEST(outcomes(facts_with(mpich_family, {libpmi})) == "works works works works");
  Facts five = facts_with(mpich_family, {libpmi});
  Runtime& runtime = five.runtimes[0];
  runtime.selects_by_variable = runtime.rejects_pmix_launcher = runtime.detects_launcher = true;
  BOOST_TEST(outcomes(five) == "works fails works works");
  runtime.clients = {pmix};
  BOOST_TEST(outcomes(five) == "fails works runs-alone runs-alone");
  runtime.clients = {wire, pmix};
  BOOST_TEST(outcomes(five) == "works works runs-alone runs-alone");
  BOOST_TEST(outcomes(five, Environment({"MPIR_CVAR_PMI_VERSION=1"})) ==
             "works fails runs-alone runs-alone");
}

BOOST_AUTO_TEST_CASE(open_mpi_built_with_slurms_libraries) {
  const Facts facts = facts_with(open_mpi_family, {pmix, libpmi2, libpmi});
  BOOST_TEST(outcomes(facts) == "works may-fail works works");
  BOOST_TEST(outcomes(facts, Environment({"SLURM_PMIX_FENCE=ring"})) == "works works works works");
  BOOST_TEST(outcomes(facts, Environment({"OMPI_MCA_pmix=s2"})) == "works fails fails fails");
}

BOOST_AUTO_TEST_CASE(a_build_without_pmix_takes_no_server_away) {
  Facts script;
  script.command = {"job.sh"};
  script.target.kind = Target::Kind::Script;
  script.opaque = true;
  const auto plan = [](const Facts& facts, Server server) {
    Situation situation = two_nodes(server);
    situation.bridge_pmix.reset();
    return plan_for(facts, situation, {Mode::Bridge, true});
  };
  const Facts open_mpi = facts_with(open_mpi_family, {pmix});
  BOOST_TEST((plan(open_mpi, Server::Pmix).need == Need::Slurm));
  BOOST_TEST((plan(open_mpi, Server::None).need == Need::Refusal));
  BOOST_TEST((plan(script, Server::Pmix).need == Need::Slurm));
  const Offer offer = plan(script, Server::None).offer;
  BOOST_TEST((offer.wire && !offer.pmix));
}

BOOST_AUTO_TEST_CASE(pmix_6_is_kept_from_the_clients_that_crash_it) {
  Facts facts = facts_with(open_mpi_family, {pmix});
  Situation situation = two_nodes(Server::Pmix);
  situation.bridge_pmix = Version{6, 1};
  BOOST_TEST((plan_for(facts, situation, {Mode::Fix, true}).need == Need::Either));
  facts.runtimes[0].pmix.version = {3, 1};
  BOOST_TEST((plan_for(facts, situation, {Mode::Fix, true}).need == Need::Slurm));
  facts.runtimes.clear();  // A script may start such a client.
  facts.opaque = true;
  BOOST_TEST((plan_for(facts, situation, {Mode::Fix, true}).need == Need::Slurm));
  situation.bridge_pmix = Version{5};
  BOOST_TEST((plan_for(facts, situation, {Mode::Fix, true}).need == Need::Either));
}

BOOST_AUTO_TEST_CASE(every_plan_keeps_the_promise) {
  for (const Facts& facts :
       {facts_with(mpich_family, {wire}), facts_with(mpich_family, {pmix}),
        facts_with(open_mpi_family, {pmix}, "4.0.5"), facts_with(intel_mpi_family, {wire}),
        facts_with(hpe_mpt_family, {libpmi2}), facts_with(pmi_client_family, {libpmi})}) {
    for (const Server server : all_servers) {
      for (const Mode mode : {Mode::Warn, Mode::Strict, Mode::Fix, Mode::Bridge}) {
        const Situation situation = two_nodes(server);
        const Assessment assessment = assess(facts, situation);
        const Plan plan = make_plan(facts, assessment, situation, {mode, true});
        const bool doomed = assessment.outcome >= Outcome::RunsAlone;
        const bool bridged = plan.need == Need::Either || plan.need == Need::Bridge;
        BOOST_TEST((plan.need >= Need::Bridge) == (doomed && mode != Mode::Warn));
        BOOST_TEST((plan.need == Need::Nothing) == (mode == Mode::Warn));
        BOOST_TEST((!bridged || (!plan.offer.empty() && mode >= Mode::Fix)));
        BOOST_TEST((plan.cures.empty() || mode >= Mode::Fix));
        BOOST_TEST(plan.on_slurm.empty() == (assessment.outcome == Outcome::Works));
        if (bridged && mode == Mode::Fix) BOOST_TEST(plan.on_bridge.size() == 1);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(nothing_is_certain_behind_a_wrapper) {
  for (const auto sight : {Target::Sight::Written, Target::Sight::Possible}) {
    Facts facts = facts_with(mpich_family, {wire});
    facts.target.sight = sight;
    for (const Mode mode : {Mode::Strict, Mode::Fix}) {
      const Plan plan = plan_for(facts, two_nodes(Server::None), {mode, false});
      BOOST_TEST((plan.need == Need::Either));
      BOOST_TEST(refuses(plan.on_call) == (mode == Mode::Strict));
      BOOST_TEST(plan.on_call.size() + plan.on_bridge.size() == 1);
      BOOST_TEST((sight == Target::Sight::Written || plan.on_bridge.empty()));
    }
  }
}

BOOST_AUTO_TEST_CASE(only_the_user_merges_a_farm) {
  for (const auto sign :
       {&Ticket::typed_none, &Ticket::multi_prog, &Ticket::own_input, &Ticket::mixed}) {
    for (const Mode mode : {Mode::Strict, Mode::Fix, Mode::Bridge}) {
      Ticket ticket{mode};
      ticket.*sign = true;
      const Facts facts = facts_with(mpich_family, {wire});
      const Plan plan = plan_for(facts, two_nodes(Server::None), ticket);
      BOOST_TEST((plan.need == Need::Slurm && plan.offer.empty() && plan.on_slurm.size() == 1));
      ticket.asked = true;
      BOOST_TEST((plan_for(facts, two_nodes(Server::None), ticket).need >= Need::Bridge));
    }
  }
}

BOOST_AUTO_TEST_CASE(needs_of_a_program_with_no_mpi_in_sight) {
  Facts facts;
  facts.command = {"script"};
  facts.target.kind = Target::Kind::Script;
  facts.opaque = true;
  const auto need = [&](const Ticket& ticket) {
    const Plan plan = plan_for(facts, two_nodes(Server::Pmi2), ticket);
    BOOST_TEST(plan.offer.empty() == (plan.need == Need::Nothing));
    BOOST_TEST(!plan.offer.may_call_srun);
    return plan.need;
  };
  BOOST_TEST((need({Mode::Fix, true}) == Need::Either));
  BOOST_TEST((need({Mode::Fix, false}) == Need::Any));
  BOOST_TEST((need({Mode::Fix, false, true}) == Need::Nothing));
  BOOST_TEST((need({Mode::Strict, true}) == Need::Nothing));
  BOOST_TEST((need({Mode::Warn, true}) == Need::Nothing));
  facts.target.kind = Target::Kind::Launcher;
  BOOST_TEST((need({Mode::Bridge, true}) == Need::Nothing));
}

BOOST_AUTO_TEST_CASE(a_program_that_spawns_gets_the_server_that_does_it_best) {
  Facts facts = facts_with(mpich_family, {wire});
  facts.spawn_call = "MPI_Comm_spawn";
  Situation situation = two_nodes(Server::Pmi2);
  BOOST_TEST((plan_for(facts, situation, {Mode::Fix, false}).need == Need::Either));
  situation.ticket.reach = Reach::Meeting;
  const Plan without_plugin = plan_for(facts, situation, {Mode::Bridge, true});
  BOOST_TEST((without_plugin.need == Need::Slurm && without_plugin.worse_on_bridge));
}

BOOST_AUTO_TEST_CASE(faults_of_slurm_releases_that_no_package_offers) {
  const auto found = [](const Facts& facts, const char* release, const char* layout,
                        const Ticket& ticket = {}) {
    Situation situation = two_nodes(Server::Pmix);
    situation.slurm_release = release;
    situation.layout = Layout::parse(layout, "");
    situation.ticket = ticket;
    Words ids;
    for (const Finding& finding : assess(facts, situation).findings) {
      ids.emplace_back(id_of(finding.kind));
    }
    return join(ids, " ");
  };
  const Facts open_mpi = facts_with(open_mpi_family, {pmix}, "5.0.7");
  BOOST_TEST(found(open_mpi, "22.05", "1(x49)") == "pmix-fence pmix-race");
  BOOST_TEST(found(open_mpi, "23.02", "1(x49)") == "pmix-fence");
  BOOST_TEST(found(open_mpi, "23.02", "1(x50)").empty());
  BOOST_TEST(found(open_mpi, "26.05", "1(x15)") == "pmix-fence");
  BOOST_TEST(found(open_mpi, "23.11", "1(x16)").empty());

  Facts second = facts_with(mpich_family, {pmix});
  second.reads_attributes = true;
  Ticket ticket;
  ticket.app = 1;
  BOOST_TEST(found(second, "24.11", "2,2", ticket) == "app-number");
  BOOST_TEST(found(second, "25.05", "2,2", ticket).empty());
  ticket.multi_prog = true;
  BOOST_TEST(found(second, "26.05", "2,2", ticket) == "app-number");
}

BOOST_AUTO_TEST_CASE(the_releases_of_libpmi_that_srun_answers) {
  const auto outcome = [](const char* library, const char* slurm, bool sets_plugin_dir = false) {
    Facts facts = facts_with(mpich_family, {libpmi});
    facts.slurm_library = {"libslurm_pmi.so", "/old/libslurm_pmi.so", library, "/old", library};
    Situation situation = two_nodes(Server::None);
    situation.slurm_release = slurm;
    situation.sets_plugin_dir = sets_plugin_dir;
    return name_of(assess(facts, situation).outcome);
  };
  BOOST_TEST(outcome("24.11", "24.11", true) == "works");
  BOOST_TEST(outcome("23.02", "24.11") == "may-fail");
  BOOST_TEST(outcome("23.02", "24.11", true) == "fails");
  BOOST_TEST(outcome("22.05", "23.11") == "may-fail");
  BOOST_TEST(outcome("22.05", "24.05") == "fails");
  BOOST_TEST(outcome("24.11", "24.05") == "fails");
}

BOOST_AUTO_TEST_CASE(wrappers) {
  const auto inner = [](const char* line) {
    const auto unwrapped = unwrap(split(line, " "));
    return unwrapped ? join(unwrapped->command, " ") : "?";
  };
  BOOST_TEST(inner("/usr/bin/env -u A B=c app D=e") == "app D=e");
  BOOST_TEST(inner("nice -5 app") == "app");
  BOOST_TEST(inner("numactl --cpunodebind=0 -m 1 -- app") == "app");
  BOOST_TEST(inner("taskset -c 0,1 app -c") == "app -c");
  BOOST_TEST(inner("env -i app") == "?");
  BOOST_TEST(inner("timeout -s") == "?");
  BOOST_TEST(inner("taskset").empty());
}

BOOST_AUTO_TEST_CASE(wrappers_let_our_edits_through) {
  const Edits edits = {Edit::set("A", "ours"), Edit::unset_prefix("P_"), Edit::prepend("L", "shim"),
                       Edit::set_default("D", "ours")};
  const auto changed = [&](const char* line, size_t depth) {
    return join(letting_through(split(line, " "), depth, edits), " ");
  };
  BOOST_TEST(changed("env -u A -uP_1 --unset=B A=1 C=2 P_2=3 app A=4", 1) ==
             "env --unset=B C=2 app A=4");
  BOOST_TEST(changed("env L=x L=y C=2 app", 1) == "env C=2 L=shim:y app");
  BOOST_TEST(changed("env L=x nice env -u L -- app", 3) == "env L=shim:x nice env -- L=shim app");
  BOOST_TEST(changed("env AB=1 D=2 app A=3", 1).empty());
  BOOST_TEST(changed("nice ./env A=1 app", 1).empty());  // a script of that name
}

BOOST_AUTO_TEST_CASE(loader_output) {
  const Listing listing = Listing::parse(
      "ERROR: ld.so: object 'x.so' from LD_PRELOAD cannot be preloaded (why): ignored.\n"
      "app: /lib/libc.so.6: version `GLIBC_9' not found (required by app)\n"
      "\tlinux-vdso.so.1 (0x1)\n\tliba.so => /a\nb/liba.so (0x2)\n\tlibb.so => not found\n"
      "\t/lib64/ld.so (0x3)\n");
  BOOST_REQUIRE(listing.entries.size() == 3);
  BOOST_TEST(listing.entries[0].path == "/a\nb/liba.so");
  BOOST_TEST(join(listing.missing(), " ") == "libb.so");
  BOOST_TEST((listing.errors.size() == 1 && listing.ignored_preloads.size() == 1));
}

BOOST_AUTO_TEST_CASE(elf_symbols) {
  const auto shell = ElfFile::open("/bin/sh");
  BOOST_TEST((shell->imports("execve") && !shell->defines("execve")));
  const auto loader = ElfFile::open(std::string(shell->interpreter()));
  size_t defined = 0;
  loader->for_each_symbol([&](const ElfFile::Symbol& symbol) {
    if (symbol.name.empty()) return;  // On aarch64, sections have symbols too.
    BOOST_TEST(loader->defines(symbol.name) == symbol.defined);
    defined += symbol.defined ? 1 : 0;
  });
  BOOST_TEST(defined > 10);
}

BOOST_AUTO_TEST_CASE(searching_literals_finds_the_first_occurrence) {
  const auto shell = ElfFile::open("/bin/sh");
  const std::string_view all = shell->literals();
  for (size_t start = 0; start < all.size(); start += start + 64 < all.size() ? 13 : 1) {
    const std::string_view text = all.substr(start, 1 + start % 20);
    BOOST_REQUIRE(shell->from(text).size() == all.size() - all.find(text));
  }
  BOOST_TEST(!shell->mentions("no such literal"));
}

BOOST_AUTO_TEST_SUITE_END()
