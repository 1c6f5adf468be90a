#include "pmishim/agent/services/pmix/fetcher.hpp"

#include <unistd.h>

#include <future>

#include "base/process.hpp"
#include "pmishim/agent/services/pmix/calls.hpp"
#include "pmishim/agent/services/pmix_server.hpp"

namespace mpicheck::agent {
namespace {

struct Owner {
  std::string job;
  int rank = 0;
  auto fields() { return std::tie(job, rank); }
};

Environment register_fetcher(const PmixAddress& server, const std::string& name) {
  expect_pmix_clients(name, 1);
  register_pmix_clients(name, {0}, geteuid(), getegid());
  Environment env;
  env.apply(pmix_variables(server, name, 0));
  env.set("HWLOC_PLUGINS_PATH", "/nonexistent");
  return env;
}

}  // namespace

void prefetch_pmix_data(Context& context, const PmixAddress& server,
                        const std::vector<Member>& owners, io::Callback on_end) {
  static const Environment env = register_fetcher(server, pmix_fetcher_name(context));
  std::vector<Owner> named;
  named.reserve(owners.size());
  for (const Member& owner : owners) named.push_back({context.pmix_name(owner.world), owner.rank});
  const auto patience = context.node.setup().join.settings.timeout() * delay::tick;
  context.worker.run([list = encode(named), patience, on_end = std::move(on_end)] {
    const Fd input = memory_file(list);
    capture({"/proc/self/exe", "fetch"}, env, static_cast<int>(patience.count()), input.get());
    return on_end;
  });
}

// It reads the owners from its standard input.
int PmixServer::fetcher_main() {
  const auto owners = decode<std::vector<Owner>>(
      read_file(descriptor_path(STDIN_FILENO), exchange::frame_limit).value_or(""));
  pmix_proc_t self{};
  check_pmix(PMIx_Init(&self, nullptr, 0), "PMIx_Init");
  std::vector<std::promise<void>> answers(owners.size());
  std::vector<pmix_proc_t> names(owners.size());
  const auto on_answer = [](pmix_status_t /*status*/, pmix_value_t* /*value*/, void* answer) {
    static_cast<std::promise<void>*>(answer)->set_value();
  };
  for (size_t index = 0; index < owners.size(); ++index) {
    names[index] = pmix_name(owners[index].job, owners[index].rank);
    check_pmix(PMIx_Get_nb(&names[index], "any", nullptr, 0, on_answer, &answers[index]),
               "PMIx_Get_nb");
  }
  for (std::promise<void>& answer : answers) answer.get_future().wait();
  return PMIx_Finalize(nullptr, 0) == PMIX_SUCCESS ? 0 : 1;
}

}  // namespace mpicheck::agent
