// The writer of a node's key-value table, which lives in an unnamed memory file.
#pragma once

#include "base/system.hpp"
#include "pmishim/store/table_view.hpp"

namespace mpicheck::store {

// 4,096 nodes of 128 ranks, with one value of full length each, take an eighth of this.
constexpr size_t largest_table = size_t{4} << 30;

void append_record(std::string& records, const Record& record);

class Table {
 public:
  Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table();

  // Adds records, or any part of them, not yet visible. Throws if the table is full.
  void append(std::string_view records);

  // Makes all appended records visible. Of those with one key, the last wins. Throws if they are
  // malformed.
  void publish();

  TableView view() const { return TableView({memory_, size_}); }
  size_t size() const { return published_size_; }

  // "TOKEN/proc/PID/fd/N", for readers of the same user.
  const std::string& locator() const { return locator_; }

 private:
  char* grow_by(size_t count);
  size_t count_unpublished() const;
  void rebuild_index(size_t slot_count);
  void index(const TableView& table, uint64_t offset, std::string_view key);
  Header& header() { return *reinterpret_cast<Header*>(memory_); }

  Fd file_;
  std::string locator_;
  char* memory_ = nullptr;
  size_t capacity_ = 0;
  size_t size_ = 0;
  size_t published_size_ = 0;
  size_t key_count_ = 0;
};

}  // namespace mpicheck::store
