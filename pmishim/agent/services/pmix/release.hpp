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
// Nor has it these codes, which later clients know.
#define PMIX_ERR_DUPLICATE_KEY (-53)
#define PMIX_ERR_JOB_FAILED_TO_LAUNCH (-181)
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
// Asked to share a topology that nobody has given it, 3.2.3 crashes (pmix_hwloc_get_topology).
constexpr const char* share_topology = nullptr;
template <typename Upcall>
void serve_groups(pmix_server_module_t& /*upcalls*/, Upcall /*upcall*/) {}
#endif

// From a server of PMIx 3, a later client does not take the job's program number for its own.
constexpr bool describes_each_rank = PMIX_VERSION_MAJOR < 4;

// The server names its port once for each, and a client takes the latest that it knows
// (varname in ptl_base_listener.c, and from 6.1 on pmix_bfrops_base_get_components).
inline Words message_formats() {
  Words formats = {"2", "21", "3"};
  if (version() >= Version{4}) formats.emplace_back("4");
  if (version() >= Version{4, 1}) formats.emplace_back("41");
  if (version() >= Version{6, 1}) extend(formats, {"51", "61"});
  return formats;
}

// PMIx 3 would also listen on a Unix socket, which the agent does not keep.
constexpr const char* transports = "^usock";

// Of the shared stores, only PMIx 4's ds21. Clients of PMIx 5 cannot read that of PMIx 3. Those of
// PMIx 5 and later need one address in every rank, and abort a rank in which it is taken.
constexpr bool has_shared_store = PMIX_VERSION_MAJOR == 4;
constexpr const char* shared_stores = "^ds12,shmem";

// The messages that make and end a group have changed twice, and neither end allows for the other's
// format (pmix_client_group.c).
enum class GroupFormat {
  None,
  Plain,
  WithMembers,  // from 4.2.4 on, in the answer to a construct and the request for a destruct
  WithInfos,    // from 6.0 on
};
inline GroupFormat group_format(const Version& pmix) {
  if (pmix < Version{4}) return GroupFormat::None;
  if (pmix < Version{4, 2, 4}) return GroupFormat::Plain;
  return pmix < Version{6} ? GroupFormat::WithMembers : GroupFormat::WithInfos;
}

}  // namespace mpicheck::agent::release
