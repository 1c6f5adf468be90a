// The text of a --multi-prog file, read as slurmstepd's multi_prog.c reads it.
#pragma once

#include <string>
#include <string_view>

namespace mpicheck::plugin {

// Puts `program` in front of every line's command.
std::string prefix_commands(std::string_view text, std::string_view program);

// Which command line, counted from 0, a rank runs.
int command_index(std::string_view text, int rank);

// Whether no lower rank runs the same program. Only the first few lines are looked at.
// The program is a line's `word`-th after the ranks, from 0.
bool is_first_of_its_program(std::string_view text, int rank, size_t word);

}  // namespace mpicheck::plugin
