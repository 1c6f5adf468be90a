// A task farm gives each task work of its own by the task's number. Wrappers that bind a task to a
// GPU or to CPUs use that number too, and are no farm.
#pragma once

#include "base/text.hpp"

namespace mpicheck {

// A variable that tells a task which one it is.
bool is_task_number(std::string_view name);

// A name such as CUDA_VISIBLE_DEVICES, set_device or local_rank.
bool is_about_binding(std::string_view name);

// The runs of letters, digits and underscores.
std::vector<std::string_view> names_in(std::string_view text);

// For a compiled tool, or a language that we do not read: the task's number that the bytes mention,
// unless it is one that binding needs and they speak of binding too. Else empty.
std::string task_number_in(std::string_view bytes);

// A command with which tasks take turns, or share out work.
bool shares_out_work(std::string_view command);

}  // namespace mpicheck
