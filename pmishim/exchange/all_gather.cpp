#include "pmishim/exchange/all_gather.hpp"

#include <stdexcept>
#include <utility>

namespace mpicheck::exchange {

void AllGather::contribute(Topic topic, std::string bytes) {
  waiting_ = true;
  from_child({topic, true, std::move(bytes)});
}

void AllGather::from_child(Chunk chunk) {
  if (topic_ && *topic_ != chunk.topic) {
    throw std::runtime_error("some ranks use PMI and others PMIx, so they cannot form one world");
  }
  topic_ = chunk.topic;
  if (collected_.empty()) {
    collected_ = std::move(chunk.bytes);
  } else {
    collected_ += chunk.bytes;
  }
  arrived_ += chunk.last ? 1 : 0;
  const bool last = arrived_ == sources_;
  if (!last && collected_.size() < chunk_size) return;
  if (last) {
    arrived_ = 0;
    topic_.reset();
  }
  const Chunk merged{chunk.topic, last, std::exchange(collected_, {})};
  is_root_ ? from_parent(merged) : port_.send_up(merged);
}

void AllGather::from_parent(const Chunk& chunk) {
  if (chunk.last) {
    waiting_ = false;
    ++rounds_done_;
  }
  port_.send_down(chunk);
  port_.deliver(chunk);
}

}  // namespace mpicheck::exchange
