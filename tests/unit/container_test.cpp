#include "check/program/container.hpp"

#include <boost/test/unit_test.hpp>

using namespace mpicheck;

namespace {

std::string program_in(const std::string& line) {
  const Words command = split(line, " ");
  const auto container = find_container(command);
  if (!container) return "no container";
  return container->program_word ? command.at(*container->program_word) : "unknown";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(containers)

BOOST_AUTO_TEST_CASE(the_program_is_found_behind_the_engines_options) {
  for (const char* line :
       {"apptainer exec a.sif app -n 1", "nice /bin/singularity -s -c conf exec -e a.sif app",
        "apptainer exec -eB /a --bind /b -B/c --env A=1 --new=1 --nv a.sif app",
        "apptainer exec -- a.sif app", "ch-run -b /a --set-env image -- app -b",
        "ch-run image --cd /a -w -- app", "ch-run image app"}) {
    BOOST_TEST(program_in(line) == "app", line);
  }
}

BOOST_AUTO_TEST_CASE(the_program_is_not_guessed) {
  for (const char* line : {"apptainer run a.sif app", "apptainer exec --new a.sif app", "apptainer",
                           "apptainer exec a.sif", "apptainer exec --bind", "apptainer build a b",
                           "ch-run --new image -- app", "ch-run image --", "podman run a app"}) {
    BOOST_TEST(program_in(line) == "unknown", line);
  }
  BOOST_TEST(program_in("app apptainer.txt") == "no container");
}

BOOST_AUTO_TEST_SUITE_END()
