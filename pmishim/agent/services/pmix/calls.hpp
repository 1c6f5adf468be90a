// Helps with calls to libpmix, and with its calls to us.
#pragma once

#include <fmt/format.h>

#include "pmishim/agent/services/pmix/release.hpp"
#include "pmishim/io/loop.hpp"

namespace mpicheck::agent {

inline void check_pmix(pmix_status_t status, const char* call) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    throw std::runtime_error(
        fmt::format("libpmix failed in {}: {}", call, PMIx_Error_string(status)));
  }
}

class Infos {
 public:
  Infos() = default;
  Infos(const Infos&) = delete;
  Infos& operator=(const Infos&) = delete;
  ~Infos() {
    for (pmix_info_t& info : infos_) release::destruct(info.value);
  }

  void add(const char* key, const void* value, pmix_data_type_t type) {
    check_pmix(release::load(infos_.emplace_back(), key, value, type), "PMIx_Info_load");
  }
  void add(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
  void add(const char* key, Infos& nested) {
    const pmix_data_array_t array{PMIX_INFO, nested.size(), nested.data()};
    add(key, &array, PMIX_DATA_ARRAY);
  }
  template <typename Number = uint32_t>
  void number(const char* key, size_t value, pmix_data_type_t type = PMIX_UINT32) {
    const auto typed = static_cast<Number>(value);
    add(key, &typed, type);
  }
  void rank(const char* key, size_t value) { number<pmix_rank_t>(key, value, PMIX_PROC_RANK); }
  void flag(const char* key) { number<bool>(key, 1, PMIX_BOOL); }

  pmix_info_t* data() { return infos_.data(); }
  size_t size() const { return infos_.size(); }

 private:
  std::vector<pmix_info_t> infos_;
};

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

inline Words words_of(char** list) {
  Words words;
  for (; list && *list; ++list) words.emplace_back(*list);
  return words;
}

// Null if there is none.
inline const pmix_value_t* find_info(const pmix_info_t* infos, size_t count, std::string_view key) {
  for (size_t index = 0; index < count; ++index) {
    if (key == infos[index].key) return &infos[index].value;
  }
  return nullptr;
}

}  // namespace mpicheck::agent
