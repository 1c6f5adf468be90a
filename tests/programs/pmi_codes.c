/* Prints the code of each wrong call to libpmi, to compare one library with another. */
#include <slurm/pmi.h>
#include <stdio.h>

#define SHOW(call) printf("%s: %d\n", #call, call)

static char job[256] = "none", store[256], key[256], value[1025], too_long[2000];
static int number;

static void show_queries(void) {
  SHOW(PMI_Get_size(NULL));
  SHOW(PMI_Get_size(&number));
  SHOW(PMI_Get_rank(&number));
  SHOW(PMI_Get_universe_size(&number));
  SHOW(PMI_Get_appnum(&number));
  SHOW(PMI_Get_clique_size(&number));
  SHOW(PMI_Get_clique_ranks(&number, 0));
  SHOW(PMI_Get_id(value, sizeof value));
  SHOW(PMI_Get_kvs_domain_id(NULL, sizeof value));
  SHOW(PMI_KVS_Get_my_name(value, 1));
  SHOW(PMI_KVS_Get_my_name(job, sizeof job));
  SHOW(PMI_KVS_Create(value, 1));
  SHOW(PMI_KVS_Create(store, sizeof store));
  SHOW(PMI_KVS_Put(job, "key", "value"));
  SHOW(PMI_KVS_Commit(NULL));
  SHOW(PMI_KVS_Commit(job));
  SHOW(PMI_Barrier());
  SHOW(PMI_KVS_Get(job, "key", value, sizeof value));
  SHOW(PMI_Publish_name(NULL, "port"));
  SHOW(PMI_Lookup_name("absent", value));
  SHOW(PMI_Unpublish_name("absent"));
}

static void show_pairs(const char* name) {
  SHOW(PMI_KVS_Put(name, NULL, "value"));
  SHOW(PMI_KVS_Put(name, "other", NULL));
  SHOW(PMI_KVS_Get(name, NULL, value, sizeof value));
  SHOW(PMI_KVS_Get(name, "key", NULL, sizeof value));
  SHOW(PMI_KVS_Get(name, "key", value, 2));
  SHOW(PMI_KVS_Get(name, "key", value, sizeof value));
  SHOW(PMI_KVS_Get(name, "absent", value, sizeof value));
  SHOW(PMI_KVS_Iter_first(name, NULL, 0, value, sizeof value));
  SHOW(PMI_KVS_Iter_first(name, key, sizeof key, NULL, 0));
}

int main(void) {
  for (size_t index = 0; index + 1 < sizeof too_long; ++index) too_long[index] = 'x';
  show_queries();
  SHOW(PMI_Init(NULL));
  SHOW(PMI_Init(&number));
  show_queries();
  SHOW(PMI_KVS_Put(job, too_long, "value"));
  SHOW(PMI_KVS_Put(job, "long", too_long));
  SHOW(PMI_KVS_Put("unknown", "key", "value"));
  SHOW(PMI_KVS_Put(store, "key", "value"));
  show_pairs(job);
  show_pairs(NULL);
  show_pairs("unknown");
  SHOW(PMI_KVS_Destroy(NULL));
  SHOW(PMI_KVS_Destroy("unknown"));
  SHOW(PMI_KVS_Destroy(store));
  show_pairs(store);
  SHOW(PMI_KVS_Iter_first(store, key, sizeof key, value, sizeof value));
  SHOW(PMI_Finalize());
  SHOW(PMI_Get_rank(&number));
  return 0;
}
