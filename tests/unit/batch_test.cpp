#include <boost/test/unit_test.hpp>

#include "check/batch/launches.hpp"

using namespace mpicheck;

namespace {

std::vector<batch::Launch> launches(std::string_view script, Words env = {"HOME=/home/me"}) {
  return batch::find_launches(script, {Environment(std::move(env)), "/job"});
}

// One text for each launch, or "?" if it cannot be judged.
template <typename Describe>
std::string each(std::string_view script, Describe describe) {
  Words texts;
  for (const batch::Launch& launch : launches(script)) {
    texts.push_back(launch.obstacle.empty() ? std::string(describe(launch)) : "?");
  }
  return join(texts, "; ");
}

std::string commands(std::string_view script) {
  return each(script, [](auto& launch) { return join(batch::texts_of(launch.command), " "); });
}

std::string types(std::string_view script) {
  return each(script, [](auto& launch) {
    return launch.type.value_or("default") + (launch.doubts.empty() ? "" : "?");
  });
}

std::string folders(std::string_view script) {
  return each(script, [](auto& launch) { return launch.folder.value_or("?"); });
}

std::string layout(std::string_view script) {
  return each(script, [](const batch::Launch& launch) {
    Words counts;
    for (const int count : launch.layout.value_or(Layout{}).tasks_per_node) {
      counts.push_back(std::to_string(count));
    }
    return join(counts, ",");
  });
}

std::string variable(const char* name, std::string_view script) {
  return each(script, [&](auto& launch) { return launch.env.find(name).value_or("unset"); });
}

}  // namespace

BOOST_AUTO_TEST_SUITE(batch_scripts)

BOOST_AUTO_TEST_CASE(where_the_program_begins) {
  BOOST_TEST(commands("srun -n 2 -N1 -lK0 -uc 4 --exclusive --mem 1G --cpu-b cores a -n 3") ==
             "a -n 3");
  BOOST_TEST(commands("srun --ignore-signals TERM --async a") == "a");
  BOOST_TEST(commands("srun --new=1 -- a; srun --new a; srun -n; srun --version") == "a; ?; ?");
  BOOST_TEST(commands("srun -n $N --time=$T a $B; srun $OPTIONS a; srun --mpi=$T a") ==
             "a $B; ?; ?");
  BOOST_TEST(commands("mpirun -np 2 --mca a b -x C --bind-to core a : -n 1 b") == "a; b");
  BOOST_TEST(commands("mpiexec.hydra -genv A 1 -genv B=2 -ppn 4 a; mpirun -new a") == "a; ?");
  BOOST_TEST(commands("srun mpi-check run --mode=strict a; srun --container-image=x a") == "a; ?");
}

BOOST_AUTO_TEST_CASE(which_commands_launch) {
  BOOST_TEST(commands("time srun a; exec env A=1 /bin/srun b; R='srun -n2'; $R c") == "a; b; c");
  BOOST_TEST(commands("echo srun a; which mpirun; # srun b\ncat >f <<E\nsrun c\nE\nrm srun.log") ==
             "");
  BOOST_TEST(commands("xargs srun; bash -c 'srun a'; $MPIRUN a; sh <<E\nsrun a\nE") ==
             "?; ?; ?; ?");
  BOOST_TEST(commands("[ -e f ] || exit; srun a\nexit 0\nsrun b") == "a");
}

BOOST_AUTO_TEST_CASE(variables) {
  BOOST_TEST(commands("A=~/a; srun $A ${B:-$B.b} ${A:+c} $(pwd) $SLURM_SUBMIT_DIR") ==
             "/home/me/a .b c /job /job");
  BOOST_TEST(
      commands("A=a; A=$(b); srun $A; A=a; read A; srun $A; A=a; for A in b; do srun $A; done") ==
      "?; ?; ?");
  BOOST_TEST(commands("A=a; if b; then A=c; srun $A; else srun $A; fi; srun $A") == "c; ?; ?");
  BOOST_TEST(commands("A=a; (A=b; srun $A); srun $A; srun ${1:-a}") == "b; a; ?");
  BOOST_TEST(variable("A", "A=1; srun a; export A; srun a; A=2 srun a; srun a; unset A; srun a") ==
             "unset; 1; 2; 1; unset");
  BOOST_TEST(
      variable("A", "export A=/a:$A; srun a; srun --export=NONE a; srun --export=ALL,A=b a") ==
      "/a:; unset; b");
  BOOST_TEST(variable("A", "mpirun -x A=1 a; mpiexec -genv A 2 a : b") == "1; 2; 2");
}

BOOST_AUTO_TEST_CASE(functions_count_where_they_are_called) {
  BOOST_TEST(commands("f() { srun \"$@\" $A; }; A=1; f a; A=2; f b c") == "a 1; b c 2");
  BOOST_TEST(commands("f() { shift; srun $1; f; }; f a b; g() { srun c; }") == "b; ?");
}

BOOST_AUTO_TEST_CASE(the_type) {
  BOOST_TEST(types("srun a; export SLURM_MPI_TYPE=pmi2; srun a; srun --mpi pmix a : b") ==
             "default; pmi2; pmix; pmix");
  BOOST_TEST(types("a && export SLURM_MPI_TYPE=pmi2; srun a; srun --mpi=pmix a") ==
             "default?; pmix");
}

BOOST_AUTO_TEST_CASE(what_is_not_run_leaves_a_doubt) {
  BOOST_TEST(types("(module load a); module list; srun a; ml a; srun a") == "default; default?");
  BOOST_TEST(types("(. /no/such/file; srun a); (conda activate a; srun a); eval $(a); srun a") ==
             "default?; default?; default?");
  BOOST_TEST(types("export A=$(a); srun a; export LD_LIBRARY_PATH=$A; srun a") ==
             "default; default?");
  const char* script = "module purge; module load gcc mpi/2; srun a";
  BOOST_TEST(launches(script, {"LOADEDMODULES=gcc/12:mpi/2"}).at(0).doubts.empty());
  BOOST_TEST(!launches(script, {"LOADEDMODULES=gcc/12:mpi/21"}).at(0).doubts.empty());
}

BOOST_AUTO_TEST_CASE(the_folder) {
  BOOST_TEST(
      folders("#SBATCH -D run\nsrun a; cd ../b/ || exit; srun a; (cd c && srun a); srun -D d a") ==
      "/job/run; /job/b; /job/b/c; /job/b/d");
  BOOST_TEST(folders("pushd /a; cd $B; srun a; popd; srun a; cd; srun a; cd -; srun a") ==
             "?; /job; /home/me; /job");
}

BOOST_AUTO_TEST_CASE(the_layout) {
  BOOST_TEST(layout("#!/bin/sh\r\n\r\n#SBATCH -N2 --ntasks-per-node 3 # why\r\nsrun a") == "3,3");
  BOOST_TEST(layout("srun -n1 a; srun -N1 -n4 a; srun -N3 a; srun -N2 -n4 a; srun -N2 -n$N a") ==
             "1; 4; 1,1,1; ; ");
  BOOST_TEST(layout("##SBATCH -n1\na\n#SBATCH -n1\nsrun a") == "");
  BOOST_TEST(layout("#SBATCH -N1 --ntasks-per-socket=4\nsrun a") == "");
  BOOST_TEST(layout("#SBATCH -N2 -n2\nsrun -n $SLURM_NTASKS a; srun -N1 a") == "1,1; ");
}

BOOST_AUTO_TEST_CASE(the_mode) {
  const auto mode = [](auto& launch) { return name_of(launch.ticket.mode); };
  BOOST_TEST(each("srun a; srun --mpi-check warn; srun --mpi-check=x a", mode) == "off; fix; ?");
  BOOST_TEST(each("#SBATCH --mpi-check=strict\nsrun a; srun --mpi-check=warn a", mode) ==
             "strict; warn");
}

BOOST_AUTO_TEST_CASE(limits) {
  std::string doubling = "A=a\n";
  for (int line = 0; line < 64; ++line) doubling += "A=$A$A\n";
  BOOST_TEST(commands(doubling + "srun $A") == "?");
  std::string calls = "a() { b; b; b; b; b; b; b; b; }\n";
  for (char name = 'b'; name < 'h'; ++name) {
    calls += {name, '(', ')', '{'};
    for (int count = 0; count < 8; ++count) calls += {' ', static_cast<char>(name + 1), ';'};
    calls += " }\n";
  }
  BOOST_CHECK_THROW(launches(calls + "a"), std::length_error);
}

BOOST_AUTO_TEST_SUITE_END()
