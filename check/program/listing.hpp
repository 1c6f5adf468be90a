// The output of a dynamic loader in listing mode.
#pragma once

#include "base/text.hpp"

namespace mpicheck {

struct Listing {
  struct Entry {
    std::string name;  // as needed or preloaded
    std::string path;  // empty if the loader did not find it
  };
  std::vector<Entry> entries;
  Words ignored_preloads;  // the loader's reason, with the name
  Words errors;            // what would stop the program, other than a missing library

  static Listing parse(std::string_view output);
  Words missing() const;
};

}  // namespace mpicheck
