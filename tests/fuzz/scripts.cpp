// A libFuzzer target for the readers of shell scripts. It stands apart from the other parsers,
// since one of its runs takes several times as long as one of theirs.
#include <cstdlib>
#include <stdexcept>

#include "check/batch/launches.hpp"

using namespace mpicheck;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto lines = std::count(text.begin(), text.end(), '\n') + 1;
  const batch::Start start{Environment({"A=a b", "HOME=/nowhere"}), "/nowhere"};
  try {
    for (const batch::Launch& launch : batch::find_launches(text, start)) {
      if (launch.line < 1 || launch.line > lines) std::abort();
      if (launch.obstacle.empty() && launch.command.empty()) std::abort();
    }
  } catch (const std::length_error&) {
    return 0;
  }
  return 0;
}
