// The key-value table as readers see it. The agent writes it, and ranks map it read-only.
//
//   Header | records and indexes, appended in any order
//
// A record is two 16-bit sizes, a key and a value. An index is a power of two of 64-bit slots with
// linear probing; a slot holds 24 bits of the key's hash above a record's offset, or 0.
// Records become visible only by entering the index, which happens while all ranks are in a fence.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace mpicheck::store {

struct Header {
  std::array<char, 16> token;  // tells a reader that it opened the right file
  uint64_t index_offset;
  uint64_t slot_count;
};

struct Record {
  std::string_view key, value;

  static constexpr size_t head_size = 4;
  size_t size() const { return head_size + key.size() + value.size(); }

  // Little-endian, since records cross the network as they are.
  void write_to(char* out) const {
    for (const size_t size : {key.size(), value.size()}) {
      *out++ = static_cast<char>(size & 0xff);
      *out++ = static_cast<char>(size >> 8);
    }
    std::copy(value.begin(), value.end(), std::copy(key.begin(), key.end(), out));
  }

  static std::optional<Record> at(std::string_view bytes, uint64_t offset) {
    if (offset > bytes.size() || bytes.size() - offset < head_size) return std::nullopt;
    const auto* head = reinterpret_cast<const uint8_t*>(bytes.data() + offset);
    const size_t key_size = head[0] | head[1] << 8;
    const size_t value_size = head[2] | head[3] << 8;
    if (bytes.size() - offset - head_size < key_size + value_size) return std::nullopt;
    const char* key = bytes.data() + offset + head_size;
    return Record{{key, key_size}, {key + key_size, value_size}};
  }
};

inline uint64_t hash_of(std::string_view key) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, then folded so that the low bits are good too
  for (const char letter : key) hash = (hash ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

constexpr uint64_t offset_mask = (uint64_t{1} << 40) - 1;

class TableView {
 public:
  TableView() = default;
  explicit TableView(std::string_view bytes) : bytes_(bytes) {
    if (bytes.size() >= sizeof header_) std::memcpy(&header_, bytes.data(), sizeof header_);
    if (header_.index_offset > bytes.size() ||
        header_.slot_count > (bytes.size() - header_.index_offset) / sizeof(uint64_t)) {
      header_.slot_count = 0;
    }
  }

  std::string_view token() const { return {header_.token.data(), header_.token.size()}; }
  uint64_t slot_count() const { return header_.slot_count; }

  uint64_t slot(uint64_t position) const {
    uint64_t value = 0;
    std::memcpy(&value, bytes_.data() + header_.index_offset + position * sizeof value,
                sizeof value);
    return value;
  }

  std::optional<Record> record_in(uint64_t position) const {
    const uint64_t value = slot(position);
    return value == 0 ? std::nullopt : Record::at(bytes_, value & offset_mask);
  }

  // The slot that holds the key, or the empty one where it belongs.
  uint64_t position_of(std::string_view key, uint64_t hash) const {
    uint64_t position = hash & (slot_count() - 1);
    for (uint64_t tried = 0; tried < slot_count() && slot(position) != 0; ++tried) {
      if ((slot(position) ^ hash) <= offset_mask) {
        const auto record = record_in(position);
        if (record && record->key == key) break;
      }
      position = (position + 1) & (slot_count() - 1);
    }
    return position;
  }

  std::optional<std::string_view> find(std::string_view key) const {
    if (slot_count() == 0) return std::nullopt;
    const auto record = record_in(position_of(key, hash_of(key)));
    if (!record || record->key != key) return std::nullopt;
    return record->value;
  }

 private:
  std::string_view bytes_;
  Header header_{};
};

}  // namespace mpicheck::store
