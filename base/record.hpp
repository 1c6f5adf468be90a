// The binary encoding of the messages between the parts.
//
// A record is a struct whose fields() returns std::tie of its members. Integers are little-endian,
// strings and vectors carry a 32-bit count, a variant carries its index, and a frame is a record
// behind its 32-bit size. Both ends belong to one installation, so there are no versions.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/text.hpp"

namespace mpicheck {

struct MalformedRecord : std::runtime_error {
  MalformedRecord() : std::runtime_error("malformed message") {}
};

template <typename T>
constexpr bool is_scalar_field = std::is_integral_v<T> || std::is_enum_v<T>;

class Encoder {
 public:
  explicit Encoder(std::string& out) : out_(out) {}

  template <typename T>
  void put(const T& value) {
    if constexpr (is_scalar_field<T>) {
      for (size_t byte = 0; byte < sizeof(T); ++byte) {
        out_ += static_cast<char>(static_cast<uint64_t>(value) >> (8 * byte));
      }
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](auto&... field) { (this->put(field), ...); },
                 const_cast<T&>(value).fields());
    }
  }
  void put(const std::string& text) {
    put(static_cast<uint32_t>(text.size()));
    out_ += text;
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(static_cast<uint32_t>(items.size()));
    for (const T& item : items) put(item);
  }
  template <typename T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <typename... T>
  void put(const std::variant<T...>& choice) {
    put(static_cast<uint8_t>(choice.index()));
    std::visit([this](const auto& value) { this->put(value); }, choice);
  }

 private:
  std::string& out_;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}
  bool done() const { return rest_.empty(); }

  template <typename T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) throw MalformedRecord();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <typename T>
  void get(T& value) {
    if constexpr (is_scalar_field<T>) {
      const std::string_view bytes = take(sizeof(T));
      uint64_t number = 0;
      for (size_t byte = 0; byte < sizeof(T); ++byte) {
        number |= uint64_t{static_cast<uint8_t>(bytes[byte])} << (8 * byte);
      }
      value = static_cast<T>(number);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([this](auto&... field) { (this->get(field), ...); }, value.fields());
    }
  }
  void get(std::string& text) { text = take(next<uint32_t>()); }
  template <typename T>
  void get(std::vector<T>& items) {
    // No reserve: the count is only as true as the bytes that follow it.
    for (auto count = next<uint32_t>(); count > 0; --count) items.push_back(next<T>());
  }
  template <typename T>
  void get(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }
  template <typename... T>
  void get(std::variant<T...>& choice) {
    const auto wanted = next<uint8_t>();
    size_t index = 0;
    if (wanted >= sizeof...(T)) throw MalformedRecord();
    ((index++ == wanted ? void(choice = next<T>()) : void()), ...);
  }

  std::string_view rest_;
};

template <typename T>
std::string encode(const T& value) {
  std::string bytes;
  Encoder(bytes).put(value);
  return bytes;
}

template <typename T>
T decode(std::string_view bytes) {
  Decoder decoder(bytes);
  T value = decoder.next<T>();
  if (!decoder.done()) throw MalformedRecord();
  return value;
}

// In hexadecimal, to travel in an environment variable.
template <typename T>
std::string encode_as_text(const T& value) {
  std::string text;
  for (const char letter : encode(value)) {
    const auto byte = static_cast<uint8_t>(letter);
    text += {hex_digits[byte / 16], hex_digits[byte % 16]};
  }
  return text;
}

template <typename T>
std::optional<T> decode_from_text(std::string_view text) {
  if (text.empty()) return std::nullopt;  // Most steps have no such variable, and need no throw.
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += 2) {
    const auto byte = to_number<uint8_t>(text.substr(at, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  try {
    return decode<T>(bytes);
  } catch (const MalformedRecord&) {
    return std::nullopt;
  }
}

constexpr size_t frame_header_size = 4;

template <typename T>
std::string frame(const T& value) {
  std::string bytes(frame_header_size, '\0');
  Encoder(bytes).put(value);
  bytes.replace(0, frame_header_size,
                encode(static_cast<uint32_t>(bytes.size() - frame_header_size)));
  return bytes;
}

// The size of the first frame, header included, or 0 while it is incomplete.
inline size_t whole_frame(std::string_view bytes, size_t limit) {
  if (bytes.size() < frame_header_size) return 0;
  const size_t size = Decoder(bytes).next<uint32_t>();
  if (size > limit) throw MalformedRecord();
  return bytes.size() < frame_header_size + size ? 0 : frame_header_size + size;
}

template <typename T>
T unframe(std::string_view whole) {
  return decode<T>(whole.substr(frame_header_size));
}

}  // namespace mpicheck
