/* Prints the TaskProlog that Slurm's own parser finds in the file that is its argument. */
#include <slurm/slurm.h>
#include <stdio.h>

extern slurm_conf_t slurm_conf;
extern int slurm_conf_init(const char* file);

int main(int argc, char** argv) {
  if (argc != 2 || slurm_conf_init(argv[1]) != SLURM_SUCCESS) return 1;
  return printf("%s", slurm_conf.task_prolog ? slurm_conf.task_prolog : "") < 0;
}
