#include "check/elf/elf_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "base/system.hpp"

// The linker places this at our own ELF header, which tells what "this architecture" is.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace mpicheck {
namespace {

constexpr size_t most_needed = 4096;

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return offset > bytes.size() ? std::string_view() : bytes.substr(offset, size);
}

// Zero beyond the end, which ends every table in ELF.
template <typename T>
T element(std::string_view bytes, uint64_t index) {
  T value{};
  if (index < bytes.size() / sizeof(T)) std::memcpy(&value, &bytes[index * sizeof(T)], sizeof(T));
  return value;
}

std::string_view c_string(std::string_view bytes, uint64_t offset = 0) {
  bytes = slice(bytes, offset, 1 << 16);
  return bytes.substr(0, bytes.find('\0'));
}

struct GnuHash {
  uint32_t bucket_count;
  uint32_t first_hashed;
  std::string_view buckets, chains;

  explicit GnuHash(std::string_view table)
      : bucket_count(element<uint32_t>(table, 0)), first_hashed(element<uint32_t>(table, 1)) {
    const uint64_t start = 16 + uint64_t{element<uint32_t>(table, 2)} * sizeof(ElfW(Addr));
    buckets = slice(table, start, uint64_t{bucket_count} * 4);
    chains = slice(table, start + uint64_t{bucket_count} * 4);
  }

  // One past the last symbol of the chain that starts at `index`.
  size_t chain_end(size_t index) const {
    if (index < first_hashed || index == 0) return index;
    while (index - first_hashed < chains.size() / 4 &&
           (element<uint32_t>(chains, index - first_hashed) & 1) == 0) {
      ++index;
    }
    return index + 1;
  }
};

std::string machine_name(const ElfW(Ehdr) & header) {
  uint16_t machine = header.e_machine;
  if (header.e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA]) {
    machine = __builtin_bswap16(machine);
  }
  switch (machine) {
    case EM_386:
      return "32-bit x86";
    case EM_X86_64:
      return "x86-64";
    case EM_ARM:
      return "32-bit Arm";
    case EM_AARCH64:
      return "aarch64";
    case EM_PPC64:
      return "ppc64";
    case EM_RISCV:
      return "RISC-V";
    default:
      return "ELF machine " + std::to_string(machine);
  }
}

}  // namespace

std::shared_ptr<const ElfFile> ElfFile::open(const std::string& path) {
  const auto failed = [](State state, std::string problem) {
    return std::make_shared<const ElfFile>(state, std::move(problem));
  };
  const auto unreadable = [&] {
    return failed(State::Unreadable, std::string("cannot be read: ") + strerror(errno));
  };
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return errno == ENOENT ? failed(State::Missing, "does not exist") : unreadable();
  }
  if (!S_ISREG(status.st_mode)) return failed(State::Unreadable, "is not a regular file");
  const size_t size = status.st_size;
  if (size == 0) return failed(State::NotElf, "is empty");
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  void* map = file ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0) : MAP_FAILED;
  if (map == MAP_FAILED) return unreadable();
  auto elf = std::make_shared<ElfFile>(std::string_view(static_cast<const char*>(map), size));
  elf->mapping_.reset(map, [size](void* start) { munmap(start, size); });
  return elf;
}

ElfFile::ElfFile(std::string_view bytes) : bytes_(bytes) {
  const auto header = element<ElfW(Ehdr)>(bytes, 0);
  if (!starts_with(bytes, ELFMAG)) {
    *this = {State::NotElf, "is not an ELF file"};
  } else if (bytes.size() < sizeof header) {
    *this = {State::Corrupt, "is truncated"};
  } else if (header.e_machine != __ehdr_start.e_machine ||
             std::memcmp(header.e_ident, __ehdr_start.e_ident, EI_VERSION) != 0) {
    *this = {State::Foreign, "is built for " + machine_name(header) + ", but this node is " +
                                 machine_name(__ehdr_start)};
    is_32_bit_ = header.e_machine == EM_386 || header.e_machine == EM_ARM;
  } else {
    read_segments(header);
  }
}

void ElfFile::read_segments(const ElfW(Ehdr) & header) {
  const std::string_view table = slice(bytes_, header.e_phoff);
  bool whole = table.size() / sizeof(ElfW(Phdr)) >= header.e_phnum;
  std::string_view dynamic;
  for (size_t index = 0; whole && index < header.e_phnum; ++index) {
    const auto segment = element<ElfW(Phdr)>(table, index);
    const std::string_view content = slice(bytes_, segment.p_offset, segment.p_filesz);
    if (segment.p_type == PT_LOAD) {
      whole = content.size() == segment.p_filesz;
      loads_.push_back(segment);
    }
    if (segment.p_type == PT_INTERP) interpreter_ = c_string(content);
    if (segment.p_type == PT_DYNAMIC) dynamic = content;
  }
  if (!whole) {
    *this = {State::Corrupt, "is truncated"};
  } else if (loads_.empty() || header.e_phentsize != sizeof(ElfW(Phdr))) {
    *this = {State::Corrupt, "has no loadable segment"};
  } else {
    read_dynamic(dynamic);
  }
}

void ElfFile::read_dynamic(std::string_view entries) {
  const auto for_each_entry = [&](auto visit) {
    for (size_t index = 0; element<ElfW(Dyn)>(entries, index).d_tag != DT_NULL; ++index) {
      const auto entry = element<ElfW(Dyn)>(entries, index);
      visit(entry.d_tag, entry.d_un.d_val);
    }
  };
  for_each_entry([&](int64_t tag, uint64_t address) {
    if (tag == DT_STRTAB) strings_ = at_address(address);
    if (tag == DT_SYMTAB) symbols_ = at_address(address);
    if (tag == DT_GNU_HASH) gnu_hash_ = at_address(address);
    if (tag == DT_HASH) sysv_hash_ = at_address(address);
    audits_ |= tag == DT_AUDIT || tag == DT_DEPAUDIT;
  });
  for_each_entry([&](int64_t tag, uint64_t offset) {
    if (tag == DT_NEEDED && needed_.size() < most_needed) {
      needed_.push_back(c_string(strings_, offset));
    }
    if (tag == DT_SONAME) soname_ = c_string(strings_, offset);
    if (tag == DT_RPATH) rpath_ = c_string(strings_, offset);
    if (tag == DT_RUNPATH) runpath_ = c_string(strings_, offset);
  });
}

// Section headers are optional; without them the whole file is searched.
std::string_view ElfFile::literals() const {
  if (literals_ || !good()) return literals_.value_or("");
  const auto header = element<ElfW(Ehdr)>(bytes_, 0);
  const auto section = [&](size_t index) {
    return element<ElfW(Shdr)>(slice(bytes_, header.e_shoff), index);
  };
  const std::string_view names = slice(bytes_, section(header.e_shstrndx).sh_offset);
  literals_ = bytes_;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    if (c_string(names, section(index).sh_name) == ".rodata") {
      literals_ = slice(bytes_, section(index).sh_offset, section(index).sh_size);
      break;
    }
  }
  return *literals_;
}

std::string_view ElfFile::at_address(uint64_t address) const {
  for (const auto& load : loads_) {
    if (address >= load.p_vaddr && address - load.p_vaddr < load.p_filesz) {
      return slice(slice(bytes_, load.p_offset, load.p_filesz), address - load.p_vaddr);
    }
  }
  return {};
}

size_t ElfFile::symbol_count() const {
  size_t count = element<uint32_t>(sysv_hash_, 1);
  if (sysv_hash_.empty()) {
    const GnuHash hash(gnu_hash_);
    uint32_t last = 0;
    for (size_t bucket = 0; bucket < hash.buckets.size() / 4; ++bucket) {
      last = std::max(last, element<uint32_t>(hash.buckets, bucket));
    }
    count = std::max<size_t>(hash.first_hashed, hash.chain_end(last));
    // With nothing exported, ld writes no count; the string table follows the symbols.
    if (last == 0 && !symbols_.empty() && strings_.data() > symbols_.data()) {
      count = std::max<size_t>(count, (strings_.data() - symbols_.data()) / sizeof(ElfW(Sym)));
    }
  }
  return std::min(count, symbols_.size() / sizeof(ElfW(Sym)));
}

std::optional<ElfW(Sym)> ElfFile::find_defined(std::string_view name) const {
  size_t index = 0;
  size_t end = 0;
  const GnuHash hash(gnu_hash_);
  uint32_t code = 5381;
  for (const char letter : name) code = code * 33 + static_cast<uint8_t>(letter);
  if (hash.bucket_count == 0) {
    end = symbol_count();
  } else {
    index = element<uint32_t>(hash.buckets, code % hash.bucket_count);
    end = hash.chain_end(index);
  }
  for (; index < end; ++index) {
    if (hash.bucket_count != 0 &&
        (element<uint32_t>(hash.chains, index - hash.first_hashed) | 1) != (code | 1)) {
      continue;
    }
    const auto symbol = element<ElfW(Sym)>(symbols_, index);
    if (symbol.st_shndx != SHN_UNDEF && c_string(strings_, symbol.st_name) == name) return symbol;
  }
  return std::nullopt;
}

void ElfFile::for_each_symbol(const std::function<void(const Symbol&)>& visit) const {
  const size_t count = symbol_count();
  for (size_t index = 1; index < count; ++index) {
    const auto symbol = element<ElfW(Sym)>(symbols_, index);
    const int type = ELF64_ST_TYPE(symbol.st_info);
    visit({c_string(strings_, symbol.st_name), symbol.st_shndx != SHN_UNDEF,
           ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && symbol.st_shndx != SHN_ABS &&
               (type == STT_FUNC || type == STT_OBJECT)});
  }
}

const std::vector<std::string_view>& ElfFile::imports() const {
  if (!imports_) {
    imports_.emplace();
    const size_t count = symbol_count();
    for (size_t index = 1; index < count; ++index) {
      const auto symbol = element<ElfW(Sym)>(symbols_, index);
      if (symbol.st_shndx == SHN_UNDEF) imports_->push_back(c_string(strings_, symbol.st_name));
    }
  }
  return *imports_;
}

bool ElfFile::imports(std::string_view name) const {
  return has(imports(), name);
}

bool ElfFile::imports_any(std::initializer_list<std::string_view> names) const {
  return any(names, [this](std::string_view name) { return imports(name); });
}

std::string_view ElfFile::variable(std::string_view name) const {
  const auto symbol = find_defined(name);
  return symbol ? slice(at_address(symbol->st_value), 0, symbol->st_size) : std::string_view();
}

std::string_view ElfFile::constant(std::string_view name) const {
  return c_string(variable(name));
}

// An MPI has a megabyte of literals, and is searched for a dozen. Comparing three bytes of the text
// at 64 places at once is faster than glibc's memmem.
std::string_view ElfFile::from(std::string_view text) const {
  const std::string_view all = literals();
  using Block = char __attribute__((vector_size(16)));
  const auto block_at = [all](size_t offset) {
    Block block;
    std::memcpy(&block, all.data() + offset, sizeof block);
    return block;
  };
  const size_t middle = text.size() / 2;
  const size_t last = text.size() - 1;
  const auto hits_at = [&](size_t at) {
    return (block_at(at) == text[0]) & (block_at(at + middle) == text[middle]) &
           (block_at(at + last) == text[last]);
  };
  constexpr size_t stride = 4 * sizeof(Block);
  size_t at = 0;
  for (; at + last + stride <= all.size(); at += stride) {
    const auto hits = hits_at(at) | hits_at(at + 16) | hits_at(at + 32) | hits_at(at + 48);
    std::array<uint64_t, 2> halves;
    std::memcpy(halves.data(), &hits, sizeof halves);
    if ((halves[0] | halves[1]) == 0) continue;
    const size_t found = all.substr(at, stride + last).find(text);
    if (found != std::string_view::npos) return all.substr(at + found);
  }
  return slice(all, all.find(text, at));
}

}  // namespace mpicheck
