#include "base/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>

namespace mpicheck {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

std::optional<std::string> read_file(const std::string& path, size_t limit) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 16384> block;
  while (text.size() < limit) {
    const ssize_t count =
        read(file.get(), block.data(), std::min(block.size(), limit - text.size()));
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    text.append(block.data(), count);
  }
  return text;
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::string file_identity(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "";
  return std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino);
}

Words list_folder(const std::string& path) {
  Words names;
  if (DIR* folder = opendir(path.c_str())) {
    while (const dirent* entry = readdir(folder)) {
      if (!one_of(entry->d_name, {".", ".."})) names.emplace_back(entry->d_name);
    }
    closedir(folder);
  }
  std::sort(names.begin(), names.end());
  return names;
}

Words matching_files(const std::string& pattern) {
  const std::string wanted(base_name(pattern));
  if (wanted.find_first_of("*?[") == std::string::npos) return {pattern};
  Words paths;
  for (const std::string& name : list_folder(dir_name(pattern))) {
    if (fnmatch(wanted.c_str(), name.c_str(), FNM_PERIOD) == 0) {
      paths.push_back(join({dir_name(pattern), name}, "/"));
    }
  }
  return paths;
}

void remove_tree(const std::string& path) {
  const auto remove_one = [](const char* name, const struct stat*, int, FTW*) {
    std::remove(name);
    return 0;
  };
  nftw(path.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  return realpath(path.c_str(), resolved.data()) ? resolved.data() : path;
}

std::string random_hex(size_t digits) {
  std::string text(digits, '\0');
  checked(static_cast<int>(getrandom(text.data(), digits, 0)), "getrandom");
  for (char& digit : text) digit = hex_digits[digit & 15];
  return text;
}

}  // namespace mpicheck
