/* Linked into the sanitized agent and hub, which start with a clean environment and no stderr.
 * Each report becomes a file in the folder REPORTS. */
#ifndef REPORTS
#define REPORTS "/var/tmp"
#endif
#define LOG "log_exe_name=1:log_path=" REPORTS "/report"

/* NOLINTBEGIN(bugprone-reserved-identifier) */

/* Slurm may kill a part during the search for leaks at its exit, which would count as a report. */
const char* __asan_default_options(void) {
  return LOG ":detect_leaks=0";
}

const char* __ubsan_default_options(void) {
  return LOG ":print_stacktrace=1";
}

const char* __tsan_default_options(void) {
  return LOG;
}

/* libpmix's listener closes the pipe that tells it to stop. Suppressing the whole library would
 * also hide our upcalls ("race:"), or its locks, which order them ("called_from_lib:"). */
const char* __tsan_default_suppressions(void) {
  return "race:pmix_ptl_base_stop_listening\n";
}

/* NOLINTEND(bugprone-reserved-identifier) */
