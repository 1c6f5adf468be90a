// A spawn, as either API describes it.
#pragma once

#include <cstddef>

namespace mpicheck::shim {

struct KeyValue {
  char* key;
  char* value;
};

struct Spawn {
  int count;  // of programs
  const char** programs;
  const int* argument_counts;  // null if each list ends with a null pointer
  const char*** arguments;
  const int* tasks;
  const int* key_counts;
  const void* keys;
  int preput_count;
  const void* preput;
  // The APIs lay these two out in different ways.
  KeyValue (*key)(const void* keys, int program, int index);
  KeyValue (*pair)(const void* preput, int index);
  int* errors;  // one for each task
};

}  // namespace mpicheck::shim
