// A judgement as text and as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "prolog/validator/inspect/judgement.hpp"

namespace mpicheck::validator {

// A labelled line. The text is made printable.
std::string row(std::string_view label, const std::string& text);

// What plain Slurm would do, with the IDs of the findings that say so.
std::string describe_outcome(const Assessment& assessment, bool colour);

// Why there is no verdict; empty if there is one.
std::string why_undetermined(const Judgement& judgement);

// The rows on what stands in front of the program; empty if nothing does.
std::string describe_front(const Target& target);

nlohmann::json json_of(const Judgement& judgement, const Premises& premises);

// The whole answer, in the form that the options ask for. `container` is the engine's command.
std::string describe(const Judgement& judgement, const Premises& premises,
                     const Words& container = {});

// For a command that leads to no single program.
nlohmann::json json_without_program(const std::string& label, const Assessment& assessment,
                                    const Premises& premises);

}  // namespace mpicheck::validator
