// HPE MPT, formerly SGI MPT. It loads libpmi2.so and calls PMI2_Init when PMI_RANK is set.
#include "check/families/evidence.hpp"

namespace mpicheck {
namespace {

std::optional<Runtime> recognise(const Object& object, const Image& image) {
  constexpr std::string_view banner = "HPE MPT ";
  std::string_view text = object.elf->from(banner);
  if (text.empty()) text = object.elf->from("SGI MPT ");
  if (text.empty()) return std::nullopt;
  Runtime runtime;
  runtime.name = "HPE MPT";
  text = text.substr(banner.size(), 8);
  runtime.version = text.substr(0, text.find_first_not_of("0123456789."));
  runtime.clients = linked_clients(object, image);
  if (runtime.clients.empty()) {
    const std::string path = image.find_library("libpmi2.so", object);
    runtime.clients.push_back({Flavor::LibPmi2, path.empty() ? Route::Nowhere : Route::Wire,
                               path.empty() ? "libpmi2.so" : path, true});
  }
  return runtime;
}

Attempt attempt(const Runtime& runtime, const Environment& /*env*/, Server /*server*/) {
  return {&runtime.clients.front(), false};
}

}  // namespace

const Family hpe_mpt_family = {"hpe-mpt", "HPE MPT", recognise, attempt, steer_to_first};

}  // namespace mpicheck
