// The functions of Slurm's libpmi and libpmi2, which the shim's libraries export too.
#pragma once

#include <array>
#include <string_view>

namespace mpicheck {

constexpr std::array<std::string_view, 33> libpmi_functions = {"PMI_Abort",
                                                               "PMI_Args_to_keyval",
                                                               "PMI_Barrier",
                                                               "PMI_Finalize",
                                                               "PMI_Free_keyvals",
                                                               "PMI_Get_appnum",
                                                               "PMI_Get_clique_ranks",
                                                               "PMI_Get_clique_size",
                                                               "PMI_Get_id",
                                                               "PMI_Get_id_length_max",
                                                               "PMI_Get_kvs_domain_id",
                                                               "PMI_Get_options",
                                                               "PMI_Get_rank",
                                                               "PMI_Get_size",
                                                               "PMI_Get_universe_size",
                                                               "PMI_Init",
                                                               "PMI_Initialized",
                                                               "PMI_KVS_Commit",
                                                               "PMI_KVS_Create",
                                                               "PMI_KVS_Destroy",
                                                               "PMI_KVS_Get",
                                                               "PMI_KVS_Get_key_length_max",
                                                               "PMI_KVS_Get_my_name",
                                                               "PMI_KVS_Get_name_length_max",
                                                               "PMI_KVS_Get_value_length_max",
                                                               "PMI_KVS_Iter_first",
                                                               "PMI_KVS_Iter_next",
                                                               "PMI_KVS_Put",
                                                               "PMI_Lookup_name",
                                                               "PMI_Parse_option",
                                                               "PMI_Publish_name",
                                                               "PMI_Spawn_multiple",
                                                               "PMI_Unpublish_name"};

constexpr std::array<std::string_view, 22> libpmi2_functions = {"PMI2_Abort",
                                                                "PMI2_Finalize",
                                                                "PMI2_Info_GetJobAttr",
                                                                "PMI2_Info_GetJobAttrIntArray",
                                                                "PMI2_Info_GetNodeAttr",
                                                                "PMI2_Info_GetNodeAttrIntArray",
                                                                "PMI2_Info_GetSize",
                                                                "PMI2_Info_PutNodeAttr",
                                                                "PMI2_Init",
                                                                "PMI2_Initialized",
                                                                "PMI2_Job_Connect",
                                                                "PMI2_Job_Disconnect",
                                                                "PMI2_Job_GetId",
                                                                "PMI2_Job_GetRank",
                                                                "PMI2_Job_Spawn",
                                                                "PMI2_KVS_Fence",
                                                                "PMI2_KVS_Get",
                                                                "PMI2_KVS_Put",
                                                                "PMI2_Nameserv_lookup",
                                                                "PMI2_Nameserv_publish",
                                                                "PMI2_Nameserv_unpublish",
                                                                "PMIX_Ring"};

}  // namespace mpicheck
