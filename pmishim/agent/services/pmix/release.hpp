// All that differs between the releases of libpmix, from 3.2 to 6.
#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include "base/version.hpp"

#if PMIX_VERSION_MAJOR < 4
// PMIx 3 has no groups, and so never makes the upcall that uses these.
enum pmix_group_operation_t { PMIX_GROUP_CONSTRUCT, PMIX_GROUP_DESTRUCT };
#define PMIX_GROUP_CONTEXT_ID "pmix.grp.ctxid"
#define PMIX_GROUP_ENDPT_DATA "pmix.grp.endpt"
#define PMIX_GROUP_LOCAL_ONLY "pmix.grp.lcl"
#define PMIX_GROUP_MEMBERSHIP "pmix.grp.mbrs"
// Nor has it these codes.
#define PMIX_ERR_DUPLICATE_KEY PMIX_EXISTS
#define PMIX_ERR_JOB_FAILED_TO_LAUNCH PMIX_ERROR
#endif

namespace mpicheck::agent::release {

// libpmix names itself as in "3.2.3", or in "OpenPMIx 4.2.2 (PMIx Standard: 4.2, ...)".
inline Version version() {
  const std::string_view text = PMIx_Get_version();
  return parse_version(text.substr(text.find(' ') + 1));
}

#if PMIX_NUMERIC_VERSION >= 0x00040200
inline pmix_status_t load(pmix_info_t& info, const char* key, const void* value,
                          pmix_data_type_t type) {
  return PMIx_Info_load(&info, key, value, type);
}
inline void destruct(pmix_value_t& value) {
  PMIx_Value_destruct(&value);
}
#else
inline pmix_status_t load(pmix_info_t& info, const char* key, const void* value,
                          pmix_data_type_t type) {
  std::string_view(key).copy(info.key, PMIX_MAX_KEYLEN);
  pmix_value_load(&info.value, value, type);
  return PMIX_SUCCESS;
}
inline void destruct(pmix_value_t& value) {
  PMIX_VALUE_DESTRUCT(&value);
}
#endif

#if PMIX_VERSION_MAJOR >= 4
constexpr const char* share_topology = PMIX_SERVER_SHARE_TOPOLOGY;
inline void serve_groups(pmix_server_module_t& upcalls, pmix_server_grp_fn_t upcall) {
  upcalls.group = upcall;
}
#else
constexpr const char* share_topology = PMIX_HWLOC_SHARE_TOPO;
template <typename Upcall>
void serve_groups(pmix_server_module_t& /*upcalls*/, Upcall /*upcall*/) {}
#endif

// PMIx 3 would also listen on a Unix socket, which the agent does not keep.
constexpr const char* transports = "^usock";

// Of the shared stores, only PMIx 4's ds21. Clients of PMIx 5 cannot read that of PMIx 3. Those of
// PMIx 5 and later need one address in every rank, and abort a rank in which it is taken.
constexpr bool has_shared_store = PMIX_VERSION_MAJOR == 4;
constexpr const char* shared_stores = "^ds12,shmem";

// From 4.2.4 on, the answer to a construct and the request for a destruct name the group's members,
// and neither end allows for the other's format (pmix_client_group.c).
inline bool names_group_members(const Version& pmix) {
  return pmix >= Version{4, 2, 4};
}

}  // namespace mpicheck::agent::release
