// A preload that the loader drops, or that displaces AddressSanitizer.
#include <fmt/format.h>

#include "check/findings/findings.hpp"

namespace mpicheck::findings {

void preload(const Facts& facts, Findings& out) {
  if (!facts.image) return;
  const Image& image = *facts.image;
  if (!image.listing().ignored_preloads.empty()) {
    out.push_back(
        {Kind::PreloadUnloadable, Severity::Warning,
         fmt::format("a library in LD_PRELOAD cannot be loaded, so {} would run without it",
                     facts.target.label),
         image.listing().ignored_preloads,
         "Correct the path, or use a build of the library that suits this node."});
  }
  const Object* asan = image.named("libasan.so");
  if (!asan) asan = image.named("libclang_rt.asan");
  const Object* first = asan ? &image.objects()[1] : nullptr;
  if (asan == first || asan->path.empty() || !first->preload_only ||
      contains(image.env().get("ASAN_OPTIONS"), "verify_asan_link_order=0")) {
    return;
  }
  out.push_back(
      {Kind::PreloadBeforeAsan,
       Severity::Error,
       fmt::format(
           "{} uses AddressSanitizer, which must be loaded before any library in LD_PRELOAD",
           facts.target.label),
       {"first library: " + first->name},
       fmt::format("Put {} first in LD_PRELOAD.", asan->path),
       Repair::Edit,
       {Edit::prepend("LD_PRELOAD", asan->path)}});
}

}  // namespace mpicheck::findings
