#include <boost/test/unit_test.hpp>

#include "check/program/python_farm.hpp"
#include "check/program/shell_wrapper.hpp"
#include "check/program/task_number.hpp"
#include "tests/unit/draw.hpp"

using namespace mpicheck;

namespace {

using Runs = Front::Runs;

ShellWrapper wrapper(std::string_view text) {
  return ShellWrapper::read(text, Environment({"SLURM_PROCID=1", "SLURM_LOCALID=1", "PATH=/bin"}));
}

std::string python_sign(std::string_view text, python::Role role = python::Role::Program) {
  return python::separate_work_in(python::parse(text), role);
}

// An import that may not run has a question mark.
std::string imports(std::string_view text) {
  Words names;
  for (const auto& import : python::imports_in(python::parse(text))) {
    names.push_back(import.module + (import.always ? "" : "?"));
  }
  return join(names, " ");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(farms)

BOOST_AUTO_TEST_CASE(binding_is_no_sign) {
  for (const char* text : {
           "export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID\nexec \"$@\"",
           "gpu=$((3 - SLURM_LOCALID % 4)); export ROCR_VISIBLE_DEVICES=${gpu}; $@",
           "export LOCAL_RANK=$SLURM_LOCALID UCX_NET_DEVICES=mlx5_$SLURM_LOCALID:1; $*",
           "case $SLURM_LOCALID in 0) c=0-7;; *) c=8-15;; esac\nexec numactl -C $c \"$@\"",
           "CPUS=(0 8); taskset -c ${CPUS[$SLURM_LOCALID]} \"$@\"",
           "BIND=\"numactl -N $SLURM_LOCALID\"; exec $BIND \"$@\"",
           "exec env ZE_AFFINITY_MASK=$SLURM_LOCALID \"$@\"",
           "g=$(echo $SLURM_PROCID | awk '{print $1 % 4}'); HIP_VISIBLE_DEVICES=$g \"$@\"",
           "echo \"task $SLURM_PROCID on $(hostname)\" >&2; \"$@\"",
           "[ -z \"$SLURM_LOCALID\" ] && { echo no srun; exit 1; }; \"$@\"",
           "if [ $SLURM_LOCALID = 0 ]; then nvidia-cuda-mps-control -d; fi; sleep 1; \"$@\"",
           "# cd case$SLURM_PROCID\ncd \"$(dirname \"$0\")\"; export TMPDIR=$(mktemp -d); \"$@\"",
           "mkdir -p out; \"$@\" >> out/log",
           "[ $SLURM_LOCALID = 0 ] && mkdir -p /tmp/mps; \"$@\"",
           "export OMPI_MCA_btl_openib_if_include=mlx5_$SLURM_LOCALID; \"$@\"",
           "export MV2_COMM_WORLD_LOCAL_RANK=$SLURM_LOCALID; \"$@\"",
           "\"$@\" --kokkos-device-id=$SLURM_LOCALID",
           "echo task $SLURM_PROCID; \"$@\" | tee log",
           "\"$@\" & trap 'kill $!' TERM; wait",
       }) {
    BOOST_TEST(wrapper(text).separate_work == "", text);
  }
}

BOOST_AUTO_TEST_CASE(work_of_its_own_is_a_sign) {
  for (const char* text : {
           "cd case$SLURM_PROCID && exec \"$@\"",
           "exec \"$@\" input.${SLURM_PROCID}",
           "\"$@\" < in.$SLURM_LOCALID",
           "n=$((SLURM_PROCID + 1)); c=$(sed -n ${n}p cases); \"$@\" $c",
           "export SEED=$SLURM_PROCID; \"$@\"",
           "SEED=$PMI_RANK; export SEED; \"$@\"",
           "set -a; SEED=$SLURM_PROCID; \"$@\"",
           "SEED=$SLURM_PROCID \"$@\"",
           "env SEED=$SLURM_PROCID \"$@\"",
           "numactl -C $SLURM_LOCALID \"$@\" $SLURM_PROCID",
           "[ $SLURM_PROCID -ne 0 ] && exit 0\n\"$@\"",
           "if [[ $SLURM_NODEID == 0 ]]; then \"$@\"; fi",
           "(( SLURM_PROCID > 1 )) || \"$@\"",
           "case $SLURM_PROCID in 0) d=a;; 1) d=b;; esac; cd $d; \"$@\"",
           "cd $(mktemp -d); \"$@\"",
           "\"$@\" --out run.$$",
           "\"$@\" --seed $RANDOM",
           "c=$(./next-case); \"$@\" \"$c\"",
           "while read c; do \"$@\" $c; done < queue",
           "mkdir lock || exit 0; \"$@\"",
           "flock -n lock \"$@\"",
           "echo $SLURM_PROCID > /tmp/case; \"$@\"",
           "cp in.$(printenv SLURM_PROCID) /tmp/in; \"$@\"",
           "exec > out.$SLURM_PROCID; \"$@\"",
           "echo seed $SLURM_PROCID | \"$@\"",
           "{ echo $SLURM_PROCID; cat base; } > /tmp/in; \"$@\" /tmp/in",
           "printf -v d case%d $SLURM_PROCID; cd $d; \"$@\"",
           "export GSL_RNG_SEED=$RANDOM; \"$@\"",
           "\"$@\" a & \"$@\" b & wait",
           "for n in 1 2; do \"$@\" & done; wait",
           ". $UNKNOWN; \"$@\"",
       }) {
    BOOST_TEST(wrapper(text).separate_work != "", text);
  }
  BOOST_TEST(wrapper("a=$SLURM_PROCID; b=$a; cd $b; $@").separate_work == "uses SLURM_PROCID");
}

BOOST_AUTO_TEST_CASE(whether_a_script_runs_its_arguments) {
  for (const auto& [text, runs] : std::vector<std::pair<const char*, Runs>>{
           {"exec \"$@\"", Runs::Always},
           {"[ $# = 0 ] && exit 2\r\nnice -n 1 $@\r\n", Runs::Always},
           {"[ -e done ] && exit\n\"$@\"", Runs::Perhaps},
           {"ldd \"$1\"", Runs::Perhaps},
           {"program=$1; $program", Runs::Perhaps},
           {"perf record \"$@\"", Runs::Perhaps},
           {"./other", Runs::Never},
           {"env -i \"$@\"", Runs::Never},
           {"for v in $(list); do unset $v; done; \"$@\"", Runs::Never},
           {"mpirun -n 4 \"$@\"", Runs::Never},
           {"apptainer exec image.sif \"$@\"", Runs::Never},
       }) {
    BOOST_TEST((wrapper(text).runs == runs), text);
  }
}

BOOST_AUTO_TEST_CASE(a_scripts_edits_are_known_or_said_to_be_hidden) {
  const auto known = wrapper(
      "A=/opt; export LD_LIBRARY_PATH=$A/lib:$LD_LIBRARY_PATH\nunset I_MPI_ROOT; env I_MPI_PMI=x "
      "$@");
  Environment env({"I_MPI_ROOT=/"});
  env.apply(known.edits);
  BOOST_TEST(join(env.entries(), " ") == "LD_LIBRARY_PATH=/opt/lib: I_MPI_PMI=x");
  BOOST_TEST(!known.hides_edits);
  for (const char* text : {"module load mpi; $@", ". /no/such/env.sh; $@", "env -C / $@",
                           "export I_MPI_PMI_LIBRARY=$(locate libpmi); $@",
                           "[ -d /x ] && export LD_LIBRARY_PATH=/x; $@"}) {
    BOOST_TEST(wrapper(text).hides_edits, text);
  }
}

BOOST_AUTO_TEST_CASE(a_script_names_only_what_it_always_starts) {
  Words commands;
  const char* text = "A=./a; $A 1\nif x; then ./b; fi\nexec ./c $(date)\ncd elsewhere\n./d";
  for (const auto& one : wrapper(text).started) commands.push_back(join(one.command, " "));
  BOOST_TEST(join(commands, ", ") == "./a 1, ./c");
}

BOOST_AUTO_TEST_CASE(python_imports) {
  BOOST_TEST(imports("\xef\xbb\xbfimport a.b as c, d\r\nfrom e import (f,\n g as h)") ==
             "a.b d e.f e.g");
  BOOST_TEST(imports("from . import a\nfrom ..b import c; import d") == ".a ..b.c d");
  BOOST_TEST(imports("'''\nimport a\n'''\n# import b\nx = 'import c'") == "");
  BOOST_TEST(imports("if x: import a\ndef f():\n\timport b\nimport c") == "a? b? c");
  BOOST_TEST(imports("try:\n  import a\nexcept E:\n  import b") == "a b?");
  BOOST_TEST(imports("if __name__ == '__main__':\n import a\nimportlib.import_module('b')") ==
             "a b?");
}

BOOST_AUTO_TEST_CASE(python_farms) {
  for (const char* text : {
           "case = int(os.environ['SLURM_PROCID'])\ntotal = world.allreduce(10 * (case + 1))",
           "if os.getenv('SLURM_PROCID') == '0':\n  from mpi4py import MPI",
           "n = int(os.environ.get('SLURM_LOCALID', 0))\nname = files[n]\nsolve(name)",
           "n = os.environ['PMI_RANK']\nos.chdir(f'case{n}')",
           "print(solve(os.environ['SLURM_PROCID']))",
           "CASE = os.environ['SLURM_PROCID']",
           "self.case = os.environ['SLURM_PROCID']",
           "def case():\n  return int(os.environ['SLURM_PROCID'])",
           "os.chdir(tempfile.mkdtemp())",
           "name = os.path.expandvars('case$SLURM_PROCID')",
           "try: os.rename(job, job + '.mine')\nexcept OSError: pass",
           "with multiprocessing.Pool(4) as pool: pool.map(solve, cases)",
       }) {
    BOOST_TEST(python_sign(text) != "", text);
  }
  for (const char* text : {
           "os.environ['CUDA_VISIBLE_DEVICES'] = os.environ['SLURM_LOCALID']",
           "local = int(os.environ['SLURM_LOCALID'])\ncupy.cuda.Device(local % count()).use()",
           "torch.cuda.set_device(int(os.environ['SLURM_LOCALID']))",
           "task = os.environ['SLURM_PROCID']\nprint(f'task {task}', world.allreduce(1))",
           "sys.stdout.write('%s %d' % (os.getenv('SLURM_PROCID'), world.Get_rank()))",
           "if 'SLURM_PROCID' in os.environ:\n  setup()",
           "'''Not by SLURM_PROCID.'''\n# os.environ['SLURM_PROCID']\nsolve(world.rank)",
       }) {
    BOOST_TEST(python_sign(text) == "", text);
  }
}

BOOST_AUTO_TEST_CASE(a_python_wrapper_has_less_leeway_than_a_program) {
  for (const char* text : {"run(argv + [socket.gethostname()])", "seed = random.random()"}) {
    BOOST_TEST(python_sign(text, python::Role::Wrapper) != "", text);
    BOOST_TEST(python_sign(text, python::Role::Program) == "", text);
    BOOST_TEST(python_sign(text, python::Role::Tool) == "", text);
  }
}

BOOST_AUTO_TEST_CASE(a_tool_that_is_not_read) {
  BOOST_TEST(sign_in_tool("SLURM_JOB_ID SLURM_PROCID") == "uses SLURM_PROCID");
  BOOST_TEST(sign_in_tool("SLURM_LOCALID") == "uses SLURM_LOCALID");
  BOOST_TEST(sign_in_tool("SLURM_LOCALID CUDA_VISIBLE_DEVICES") == "");
  BOOST_TEST(sign_in_script("$ENV{CUDA_VISIBLE_DEVICES} = $ENV{SLURM_LOCALID}; exec @ARGV") == "");
  for (const char* text :
       {"$n = $ENV{SLURM_LOCALID}; $gpu = $n", "flock($f, LOCK_EX)", "run($$)"}) {
    BOOST_TEST(sign_in_script(text) != "", text);
  }
}

// However the number is handed from variable to variable, only its last use decides.
BOOST_AUTO_TEST_CASE(any_chain_of_variables_keeps_the_sign) {
  Draw draw;
  for (int round = 0; round < trials(500); ++round) {
    std::string shell;
    std::string code = "v0 = os.environ['SLURM_PROCID']\n";
    std::string last = "SLURM_PROCID";
    for (int link = 1; link <= 1 + round % 5; ++link) {
      const std::string name = "v" + std::to_string(link);
      const auto [open, close] = draw.one_of<std::pair<const char*, const char*>>(
          {{"$", ""}, {"\"x${", "}\""}, {"$((", " + 1))"}, {"`expr $", " % 2`"}, {"${", ":-0}"}});
      shell += join({name, "=", open, last, close, draw.one_of({"\n", "; ", "\r\n\r\n"})}, "");
      code += join(
          {name, " = ", draw.one_of({"int(v", "(1 + v", "str(v"}), std::to_string(link - 1), ")\n"},
          "");
      last = name;
    }
    const bool binds = draw.chance(50);
    shell += join({binds ? "export GPU_ID=$" : "cd $", last, "\n\"$@\""}, "");
    code += join({binds ? "set_device(" : "solve(", last, ")"}, "");
    BOOST_TEST(wrapper(shell).separate_work.empty() == binds, shell);
    BOOST_TEST(python_sign(code).empty() == binds, code);
  }
}

BOOST_AUTO_TEST_CASE(any_text_can_be_read) {
  Draw draw;
  for (int round = 0; round < trials(3000); ++round) {
    std::string text;
    for (int piece = 0; piece < 12; ++piece) {
      text += draw.text(3, "\"'\\(){}[]$@=:;#.,f1 \n");
      text += draw.one_of({"", "if ", "import ", "from ", "exec ", "for ", "env ", "SLURM_PROCID"});
    }
    for (const auto& statement : python::parse(text)) BOOST_TEST(!statement.tokens.empty());
    BOOST_CHECK_NO_THROW(imports(text));
    if (!python_sign(text).empty()) BOOST_TEST(contains(text, "SLURM_PROCID"));
    if (wrapper(text).runs != Runs::Never) BOOST_TEST(contains(text, "$"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
