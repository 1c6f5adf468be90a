// The framing of both wire protocols. No I/O, no allocation and no exceptions: the shim uses it.
//
//   PMI-1:  cmd=put kvsname=x key=k value=v\n
//   PMI-2:  25    cmd=kvs-put;key=k;value=v;     (";;" is a literal ";")
#pragma once

#include <array>

#include "base/text.hpp"

namespace mpicheck::wire {

enum class Version { Pmi1, Pmi2 };

// What we advertise. Larger values crash MPICH and MVAPICH2.
constexpr int advertised_name_size = 256;
constexpr int advertised_key_size = 64;
constexpr size_t longest_value = 1024;
// What we accept. Slurm's libpmi allows keys of 256 bytes, and the shim adds a store's name.
constexpr size_t longest_key = 512;
constexpr size_t longest_message = 64 << 10;

struct Message {
  struct Field {
    std::string_view name, value;
  };
  Version version = Version::Pmi1;
  std::string_view command;
  std::array<Field, 16> fields;
  size_t field_count = 0;
  // For a spawn, which has more fields. Each ends with a newline in PMI-1, and zeros in PMI-2.
  std::string_view body;

  std::optional<std::string_view> find(std::string_view name) const;
  std::string_view get(std::string_view name) const { return find(name).value_or(""); }
  int number(std::string_view name, int otherwise) const {
    return to_number(get(name)).value_or(otherwise);
  }
  bool flag(std::string_view name) const { return get(name) == "TRUE" || get(name) == "true"; }
};

struct Parsed {
  enum Status { Complete, Incomplete, Malformed, TooLong } status;
  size_t size = 0;  // of a complete message
};

// Reads the first message, of either version. A complete one is unescaped in place.
Parsed parse(char* bytes, size_t size, Message& message);

// PMI-1 has no escape for the newline that ends its messages.
inline bool can_carry(Version version, std::string_view text) {
  return version == Version::Pmi2 || !contains(text, "\n");
}

class Writer {
 public:
  Writer(Version version, std::string_view command, std::string_view suffix = "");
  Writer& add(std::string_view name, std::string_view value);
  Writer& add(std::string_view name, int64_t value);
  Writer& flag(std::string_view name, bool value) { return add(name, value ? "TRUE" : "FALSE"); }

  // Goes on in the caller's memory, for a message of more than two values.
  void move_to(char* memory, size_t capacity);

  // Empty if the message does not fit, or PMI-1 cannot carry one of its values.
  std::string_view finish();

 private:
  void append(std::string_view text);
  void append_escaped(std::string_view text);
  char* data() { return outside_ ? outside_ : bytes_.data(); }

  Version version_;
  char* outside_ = nullptr;
  size_t capacity_ = sizeof bytes_;
  bool failed_ = false;
  size_t size_ = 0;
  std::array<char, 4 * longest_value + 1024> bytes_;  // two values, fully escaped
};

// The ring of Slurm's libpmi2 is a put, a fence and two gets, under this prefix and the rank.
constexpr std::string_view ring_key_prefix = "mpi-check.ring.";

}  // namespace mpicheck::wire
