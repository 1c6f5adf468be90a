#include "pmishim/agent/services/pmix/interpreter.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "pmishim/agent/services/pmix/calls.hpp"

namespace mpicheck::agent {
namespace {

// pmix_ptl_hdr_t in ptl_types.h, in network order.
struct Header {
  uint32_t sender, tag, size, padding;
};

// From pmix_globals.h.
constexpr uint8_t construct_command = 24;
constexpr uint8_t destruct_command = 28;

class Unpacker {
 public:
  explicit Unpacker(std::string& body)
      : buffer_{body.data(), body.data() + body.size(), body.data(), body.size(), body.size()} {}

  bool take(void* out, pmix_data_type_t type, size_t count = 1) {
    auto wanted = static_cast<int32_t>(count);
    return PMIx_Data_unpack(nullptr, &buffer_, out, &wanted, type) == PMIX_SUCCESS;
  }
  size_t offset() const { return buffer_.unpack_ptr - buffer_.base_ptr; }

 private:
  pmix_data_buffer_t buffer_;
};

}  // namespace

PmixInterpreter::PmixInterpreter(io::Loop& loop, Fd client, Fd server)
    : client_(loop, std::move(client)), server_(loop, std::move(server)) {
  client_.read_with([this](char* bytes, size_t size) {
    if (std::exchange(has_greeted_, true)) {
      return pass_message({bytes, size}, &PmixInterpreter::rewrite_request, server_);
    }
    server_.send({bytes, size});
    return size;
  });
  server_.read_with([this](char* bytes, size_t size) {
    if (unframed_ == 0) {
      return pass_message({bytes, size}, &PmixInterpreter::rewrite_reply, client_);
    }
    const size_t count = std::min(size, unframed_);
    client_.send({bytes, count});
    unframed_ -= count;
    return count;
  });
  client_.on_end = [this](int /*error*/) { close(); };
  server_.on_end = [this](int /*error*/) { shutdown(client_.socket(), SHUT_RDWR); };
  client_.read_now();
}

void PmixInterpreter::close() {
  client_.close();
  server_.close();
}

size_t PmixInterpreter::pass_message(std::string_view bytes, Rewrite rewrite, io::Channel& to) {
  Header header{};
  if (bytes.size() < sizeof header) return 0;
  std::memcpy(&header, bytes.data(), sizeof header);
  const size_t whole = sizeof header + ntohl(header.size);
  if (bytes.size() < whole) return 0;
  std::string body(bytes.substr(sizeof header, whole - sizeof header));
  (this->*rewrite)(header.tag, body);
  header.size = htonl(body.size());
  to.send(body.insert(0, reinterpret_cast<const char*>(&header), sizeof header));
  return whole;
}

// Both requests begin with the command, the group's name, and its members behind their count.
void PmixInterpreter::rewrite_request(uint32_t tag, std::string& body) {
  Unpacker request(body);
  uint8_t command = 0;
  char* name = nullptr;
  if (!request.take(&command, PMIX_COMMAND) ||
      (command != construct_command && command != destruct_command) ||
      !request.take(static_cast<void*>(&name), PMIX_STRING)) {
    return;
  }
  free(name);
  const size_t start = request.offset();
  size_t count = 0;
  if (!request.take(&count, PMIX_SIZE) || count > body.size()) return;
  std::vector<pmix_proc_t> members(count);
  if (!request.take(members.data(), PMIX_PROC, count)) return;
  if (command == construct_command) {
    members_[tag] = body.substr(start, request.offset() - start);
  } else {
    body.erase(start, request.offset() - start);
  }
}

void PmixInterpreter::rewrite_reply(uint32_t tag, std::string& body) {
  const auto members = members_.extract(tag);
  Unpacker reply(body);
  pmix_status_t status = PMIX_SUCCESS;
  if (members && reply.take(&status, PMIX_STATUS)) body.insert(reply.offset(), members.mapped());
}

}  // namespace mpicheck::agent
