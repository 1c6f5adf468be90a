// A task farm gives each task work of its own by the task's number. Wrappers that bind a task to a
// GPU or to CPUs use that number too, and are no farm.
#pragma once

#include "base/text.hpp"

namespace mpicheck {

// A variable that tells a task which one it is.
bool is_task_number(std::string_view name);

// A name such as CUDA_VISIBLE_DEVICES, set_device or local_rank.
bool is_about_binding(std::string_view name);

// A letter, a digit or an underscore, and the runs of those.
bool is_name_letter(char letter);
std::vector<std::string_view> names_in(std::string_view text);

// Why the tasks of a tool may work apart, as in "uses SLURM_PROCID"; else empty. A compiled one may
// use SLURM_LOCALID if it speaks of binding too, and a script only on a line that does.
std::string sign_in_tool(std::string_view literals);
std::string task_number_in_script(std::string_view text);
// For a script in a language that we do not read.
std::string sign_in_script(std::string_view text);

// A function with which a wrapper gets a value, a folder or a case that other tasks do not, or runs
// several programs at once.
bool sets_task_apart(std::string_view function);

// A command with which tasks take turns, or share out work.
bool shares_out_work(std::string_view command);

}  // namespace mpicheck
