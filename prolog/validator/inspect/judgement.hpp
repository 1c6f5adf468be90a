// What `mpi-check inspect` finds out about one command.
#pragma once

#include <map>

#include "prolog/validator/commands.hpp"

namespace mpicheck::validator {

// What a command is judged against.
struct Premises {
  Situation situation;
  InspectOptions options;
  std::string default_type;      // the cluster's
  bool type_is_assumed = false;  // neither the user nor a slurm.conf names one
  Mode default_mode = Mode::Off;
  bool colour = false;
  bool drops_variables = false;  // a container keeps Slurm's from the program

  // Throws UsageError for a bad option.
  static Premises of_this_node(const InspectOptions& options);
};

struct Judgement {
  Facts facts;
  Situation situation;
  Assessment assessment;
  std::map<std::string, Assessment> outcomes;  // under each type, if it uses PMI

  bool in_doubt = false;

  // The real launch may have other libraries or variables, so nothing found is certain.
  void cast_doubt();
  ExitStatus status() const;
};

// As Facts::gather, but for a library or a Python script too.
Facts gather(Words command, const Environment& env);

Judgement judge(Facts facts, const Premises& premises);

std::string unknown_type(const std::string& type);

bool is_library(const Facts& facts);

// It calls MPI, but the library that would answer is not there.
bool lacks_its_mpi(const Facts& facts);

}  // namespace mpicheck::validator
