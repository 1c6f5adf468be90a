#include "pmishim/store/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>

namespace mpicheck::store {

void append_record(std::string& records, const Record& record) {
  records.resize(records.size() + record.size());
  record.write_to(&records[records.size() - record.size()]);
}

Table::Table() : file_(checked(memfd_create("mpi-check-table", MFD_CLOEXEC), "memfd_create")) {
  grow_by(sizeof(Header));
  const std::string token = random_hex(sizeof(Header::token));
  token.copy(header().token.data(), token.size());
  locator_ = token + "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file_.get());
  published_size_ = size_;
}

Table::~Table() {
  munmap(memory_, capacity_);
}

char* Table::grow_by(size_t count) {
  if (count > largest_table - size_) {
    throw std::runtime_error("the ranks put more than the limit of 4 GiB of keys and values");
  }
  if (size_ + count > capacity_) {
    // Pages cost nothing until they are written.
    const size_t capacity = std::max<size_t>(2 * (size_ + count), 64 << 10);
    checked(ftruncate(file_.get(), static_cast<off_t>(capacity)), "growing the key-value table");
    void* memory =
        memory_ ? mremap(memory_, capacity_, capacity, MREMAP_MAYMOVE)
                : mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    checked(memory == MAP_FAILED ? -1 : 0, "mapping the key-value table");
    memory_ = static_cast<char*>(memory);
    capacity_ = capacity;
  }
  size_ += count;
  return memory_ + size_ - count;
}

void Table::append(std::string_view records) {
  records.copy(grow_by(records.size()), records.size());
}

size_t Table::count_unpublished() const {
  size_t count = 0;
  for (size_t offset = published_size_; offset < size_; ++count) {
    const auto record = Record::at({memory_, size_}, offset);
    if (!record) throw std::runtime_error("malformed key-value records");
    offset += record->size();
  }
  return count;
}

void Table::index(const TableView& table, uint64_t offset, std::string_view key) {
  const uint64_t hash = hash_of(key);
  const uint64_t position = table.position_of(key, hash);
  key_count_ += table.slot(position) == 0 ? 1 : 0;
  const uint64_t slot = (hash & ~offset_mask) | offset;
  std::memcpy(memory_ + header().index_offset + position * sizeof slot, &slot, sizeof slot);
}

void Table::rebuild_index(size_t slot_count) {
  grow_by(-size_ % sizeof(uint64_t));
  const size_t offset = size_;
  grow_by(slot_count * sizeof(uint64_t));
  const Header before = header();
  const TableView old = view();
  header().index_offset = offset;
  header().slot_count = slot_count;
  const TableView table = view();
  key_count_ = 0;
  for (uint64_t position = 0; position < old.slot_count(); ++position) {
    if (const auto record = old.record_in(position)) {
      index(table, old.slot(position) & offset_mask, record->key);
    }
  }
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(before.index_offset),
            static_cast<off_t>(before.slot_count * sizeof(uint64_t)));
}

void Table::publish() {
  const size_t end = size_;
  size_t slot_count = std::max<size_t>(header().slot_count, 256);
  const size_t most_keys = key_count_ + count_unpublished();
  while (slot_count * 2 < most_keys * 3) slot_count *= 2;
  if (slot_count != header().slot_count) rebuild_index(slot_count);
  const TableView table = view();
  size_t offset = published_size_;
  while (const auto record = Record::at({memory_, end}, offset)) {
    index(table, offset, record->key);
    offset += record->size();
  }
  published_size_ = size_;
}

}  // namespace mpicheck::store
