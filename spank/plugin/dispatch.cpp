// The SPANK entry points. They always return success: an error from a required plugin can drain
// a node, and one from an optional plugin is ignored anyway.
#include <dlfcn.h>

#include <exception>

#include "spank/plugin/hooks.hpp"

namespace mpicheck::plugin {

State& state() {
  // Never destroyed: Slurm unloads plugins while other threads still run.
  static auto* const only = new State;
  return *only;
}

namespace {

template <typename Hook>
int guarded(Hook hook) noexcept {
  try {
    hook();
  } catch (const std::exception& error) {
    slurm_error("mpi-check: %s", error.what());
  }
  return ESPANK_SUCCESS;
}

void load(spank_t spank, int argc, char** argv) {
  state().site = SiteOptions::parse({argv, argv + argc});
  for (const std::string& error : state().site.errors) report_error(error);
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load), &self);
  state().installation = Installation::beside(self.dli_fname);
  const bool submitting = spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
  if (submitting) submit::leave_outer_bridge();
  if (submitting || spank_remote(spank)) submit::register_options(spank);
}

}  // namespace
}  // namespace mpicheck::plugin

using namespace mpicheck::plugin;

extern "C" {

// What SPANK_PLUGIN defines; in C++ its const objects would not be exported.
extern const char plugin_name[] = "mpi-check";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;

int slurm_spank_init(spank_t spank, int argc, char** argv) {
  return guarded([&] { load(spank, argc, argv); });
}

int slurm_spank_init_post_opt(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded([&] {
    if (spank_context() == S_CTX_ALLOCATOR) submit::pass_to_job(spank);
    if (spank_context() == S_CTX_LOCAL) submit::mark_step();
    if (spank_context() == S_CTX_REMOTE) node::prepare_step(spank);
  });
}

int slurm_spank_local_user_init(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded([&] { submit::prepare_launch(spank); });
}

int slurm_spank_task_init(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded([&] { node::insert_launcher(spank); });
}

int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded([&] { node::record_task_end(spank); });
}

int slurm_spank_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
  return guarded([&] { spank_remote(spank) ? node::clean_up(spank) : submit::close_hub(); });
}
}
