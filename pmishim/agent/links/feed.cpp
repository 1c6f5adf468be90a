#include "pmishim/agent/links/feed.hpp"

#include "pmishim/agent/links/node_port.hpp"
#include "pmishim/exchange/shape.hpp"

namespace mpicheck::agent {

using namespace exchange;

int Feed::offer(const Environment& env) {
  const rules::Setup& setup = node_.setup();
  if (!Shape{setup.step.layout.nodes(), setup.join.settings.fanout}.has_children(setup.step.node)) {
    return 0;
  }
  listener_ = listen_for_nodes(env);
  return port_of(listener_.get());
}

void Feed::admit_children() {
  if (!listener_) return;
  const auto adopt = [this](std::shared_ptr<io::Channel> child, const Hello& hello) {
    child->read_with([](char* /*bytes*/, size_t size) { return size; });
    child->on_end = [this, number = hello.node](int /*error*/) {
      io::retire(loop_, children_[number]);
    };
    child->queue(shared_frame(Welcome{hub_.contact().hubs_proof()}));
    io::retire(loop_, children_[hello.node]);
    children_[hello.node] = std::move(child);
  };
  doorway_.emplace(loop_, std::move(listener_), hub_.contact().nodes_proof(), adopt);
}

void Feed::follow(const FeedAddress& parent) {
  worker_.run([this, host = parent.host, port = parent.port]() -> io::Callback {
    auto socket =
        std::make_shared<Fd>(connect_within(resolve_host(host), port, delay::silent_link));
    return [this, socket] {
      if (*socket) attach(std::move(*socket));
    };
  });
}

void Feed::attach(Fd socket) {
  parent_ = std::make_shared<io::Channel>(loop_, std::move(socket));
  parent_->on_end = [this](int /*error*/) {
    io::retire(loop_, parent_);
    node_.fed_directly(false);
  };
  expect_welcome(*parent_, hub_.contact(), [this](const Welcome& /*welcome*/) {
    parent_->read_frames(frame_limit,
                         [this](std::string_view bytes) { node_.receive(unframe<Piece>(bytes)); });
    node_.fed_directly(true);
  });
  parent_->queue(shared_frame(hello_from(node_.setup().step, hub_.contact(), 0)));
}

void Feed::forward(const Piece& piece) {
  Frame frame;
  for (const auto& [number, child] : children_) {
    if (!child) continue;
    if (!frame) frame = shared_frame(piece);
    child->queue(frame);
  }
}

}  // namespace mpicheck::agent
