// Descriptors, files and randomness.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace mpicheck {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Throws std::system_error with errno if `result` is negative.
int checked(int result, const char* what);

bool write_all(int fd, std::string_view bytes);

// At most `limit` bytes of a regular file. Never blocks on a FIFO or opens a device.
std::optional<std::string> read_file(const std::string& path, size_t limit = 1 << 20);

bool exists(const std::string& path);

// The same for all paths to one file; empty if there is none.
std::string file_identity(const std::string& path);

inline std::string descriptor_path(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

// Sorted; empty if the folder cannot be read.
Words list_folder(const std::string& path);

// The path itself, or the matches of a wildcard in its last part.
Words matching_files(const std::string& pattern);

// Does not follow symbolic links.
void remove_tree(const std::string& path);

// With symbolic links resolved; the path itself if that fails.
std::string real_path(const std::string& path);

std::string random_hex(size_t digits);

}  // namespace mpicheck
