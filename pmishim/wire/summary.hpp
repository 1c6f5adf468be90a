#pragma once

#include <string>
#include <string_view>

namespace mpicheck::wire {

// Requests or replies on one line, for the trace. Of what ranks put and publish it shows only the
// size: MPIs keep their fabric's keys there.
std::string summarize(std::string_view bytes);

// The rank that the first request on PMI_PORT claims, or -1.
int claimed_rank(std::string_view bytes);

}  // namespace mpicheck::wire
