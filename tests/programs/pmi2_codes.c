/* Prints the code of each wrong call to libpmi2 that Slurm's own library survives, to compare the
 * two. */
#include <slurm/pmi2.h>
#include <stdio.h>

#define SHOW(call) printf("%s: %d\n", #call, call)

int main(void) {
  char job[256] = "", value[1025];
  int spawned = 0, size = 0, rank = 0, number = 0, found = 0, numbers[4];
  SHOW(PMI2_Initialized());
  SHOW(PMI2_Finalize());
  SHOW(PMI2_Init(&spawned, &size, &rank, &number));
  SHOW(PMI2_Initialized());
  SHOW(PMI2_Job_GetId(value, 2));
  SHOW(PMI2_Job_GetId(job, sizeof job));
  SHOW(PMI2_KVS_Put("key", "value"));
  SHOW(PMI2_KVS_Put("key", "again"));
  SHOW(PMI2_KVS_Put("empty", ""));
  SHOW(PMI2_KVS_Fence());
  SHOW(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", value, sizeof value, &number));
  SHOW(PMI2_KVS_Get("other job", PMI2_ID_NULL, "key", value, sizeof value, &number));
  SHOW(PMI2_KVS_Get(job, PMI2_ID_NULL, "key", value, 2, &number));
  SHOW(number);
  SHOW(PMI2_Info_PutNodeAttr("word", "text"));
  SHOW(PMI2_Info_PutNodeAttr("list", "1,2,3"));
  SHOW(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0));
  SHOW(found);
  SHOW(PMI2_Info_GetNodeAttr("word", value, 2, &found, 0));
  SHOW(PMI2_Info_GetNodeAttrIntArray("word", numbers, 4, &number, &found));
  SHOW(PMI2_Info_GetNodeAttrIntArray("list", numbers, 2, &number, &found));
  SHOW(PMI2_Info_GetNodeAttrIntArray("absent", numbers, 4, &number, &found));
  SHOW(PMI2_Info_GetJobAttr("absent", value, sizeof value, &found));
  SHOW(PMI2_Info_GetJobAttr("PMI_process_mapping", value, 2, &found));
  SHOW(PMI2_Info_GetJobAttrIntArray("PMI_process_mapping", numbers, 4, &number, &found));
  SHOW(PMI2_Nameserv_unpublish("absent", NULL));
  SHOW(PMI2_Nameserv_publish("name", NULL, "port"));
  SHOW(PMI2_Nameserv_lookup("name", NULL, value, 2));
  SHOW(PMI2_Nameserv_unpublish("name", NULL));
  SHOW(PMI2_Nameserv_lookup("absent", NULL, value, sizeof value));
  SHOW(PMI2_Finalize());
  return 0;
}
