#include "check/situation.hpp"

#include "check/site/slurm_files.hpp"

namespace mpicheck {

Situation Situation::on_this_node(const Environment& env, const Installation& installation) {
  Situation situation;
  situation.served = env.find("SLURM_MPI_TYPE").value_or("none");  // Slurm drops it for "none".
  situation.env = env;
  situation.node = NodeFacts::measure();
  const SlurmConf conf = SlurmConf::load(env);
  situation.sets_plugin_dir = !conf.get("PluginDir").empty();
  situation.tree_width = to_number(conf.get("TreeWidth"));
  situation.site_fence = conf.beside("mpi.conf").get("PMIxCollFence");
  const Words plugin_folders = find_plugin_folders(conf, env);
  situation.installed_types = installed_mpi_types(plugin_folders);
  situation.slurm_release = installed_release(plugin_folders);
  situation.installation = installation;
  constexpr std::string_view pmix = MPI_CHECK_PMIX_VERSION;
  situation.bridge_pmix = pmix.empty() ? std::nullopt : std::optional(parse_version(pmix));
  return situation;
}

}  // namespace mpicheck
