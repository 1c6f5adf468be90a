// Helps with calls to libpmix, and with its calls to us.
#pragma once

#include <fmt/format.h>
#include <pmix.h>
#include <pmix_server.h>

#include "pmishim/io/loop.hpp"

namespace mpicheck::agent {

inline void check_pmix(pmix_status_t status, const char* call) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    throw std::runtime_error(
        fmt::format("libpmix failed in {}: {}", call, PMIx_Error_string(status)));
  }
}

// An upcall runs on libpmix's thread. It copies its arguments into a job, and hands that to the
// loop.
template <typename MakeJob>
pmix_status_t post_upcall(io::Loop& loop, pmix_status_t accepted, MakeJob make_job) noexcept {
  try {
    loop.post(make_job());
    return accepted;
  } catch (const std::exception&) {
    return PMIX_ERROR;
  }
}

// Null if there is none.
inline const pmix_value_t* find_info(const pmix_info_t* infos, size_t count, std::string_view key) {
  for (size_t index = 0; index < count; ++index) {
    if (key == infos[index].key) return &infos[index].value;
  }
  return nullptr;
}

}  // namespace mpicheck::agent
