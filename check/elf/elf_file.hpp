// A bounds-checked view of what the loader sees in an ELF file of this machine's architecture.
#pragma once

#include <link.h>

#include <functional>
#include <memory>

#include "base/text.hpp"

namespace mpicheck {

class ElfFile {
 public:
  enum class State { Good, Missing, Unreadable, NotElf, Foreign, Corrupt };

  struct Symbol {
    std::string_view name;
    bool defined = false;
    bool strong = false;
  };

  // Never null. Everything but state() and problem() is empty unless the state is Good.
  static std::shared_ptr<const ElfFile> open(const std::string& path);
  explicit ElfFile(std::string_view bytes);
  ElfFile(State state, std::string problem) : state_(state), problem_(std::move(problem)) {}

  State state() const { return state_; }
  bool good() const { return state_ == State::Good; }
  const std::string& problem() const { return problem_; }  // completes "FILE ..."

  // Of a Foreign file: a 64-bit kernel may still run it.
  bool is_32_bit() const { return is_32_bit_; }

  std::string_view interpreter() const { return interpreter_; }
  // It needs others, and cannot be started by itself.
  bool is_library() const { return interpreter_.empty() && !needed_.empty(); }
  std::string_view soname() const { return soname_; }
  const std::vector<std::string_view>& needed() const { return needed_; }
  std::string_view search_path() const { return runpath_.empty() ? rpath_ : runpath_; }
  bool rpath_beats_environment() const { return runpath_.empty() && !rpath_.empty(); }
  bool has_audit_library() const { return audits_; }

  // Dynamic symbols, which survive stripping.
  bool defines(std::string_view name) const { return find_defined(name).has_value(); }
  bool imports(std::string_view name) const;
  bool imports_any(std::initializer_list<std::string_view> names) const;
  const std::vector<std::string_view>& imports() const;
  void for_each_symbol(const std::function<void(const Symbol&)>& visit) const;

  // The bytes of an exported variable, and the text that an exported character array holds.
  std::string_view variable(std::string_view name) const;
  std::string_view constant(std::string_view name) const;

  // The read-only data, where string literals are.
  std::string_view literals() const;
  bool mentions(std::string_view text) const { return !from(text).empty(); }
  // The read-only data from the first occurrence of `text` on.
  std::string_view from(std::string_view text) const;

 private:
  void read_segments(const ElfW(Ehdr) & header);
  void read_dynamic(std::string_view entries);
  std::string_view at_address(uint64_t address) const;
  size_t symbol_count() const;
  std::optional<ElfW(Sym)> find_defined(std::string_view name) const;

  State state_ = State::Good;
  std::string problem_;
  std::shared_ptr<void> mapping_;  // owns the bytes of a file that we opened
  std::string_view bytes_;
  std::vector<ElfW(Phdr)> loads_;
  std::string_view interpreter_, soname_, rpath_, runpath_;
  std::string_view strings_, symbols_, gnu_hash_, sysv_hash_;
  std::vector<std::string_view> needed_;
  bool audits_ = false;
  bool is_32_bit_ = false;
  // Read when first wanted, which for most libraries is never.
  mutable std::optional<std::string_view> literals_;
  mutable std::optional<std::vector<std::string_view>> imports_;
};

}  // namespace mpicheck
