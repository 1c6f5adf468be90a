// A program with the libraries that its own loader would give it.
#pragma once

#include "base/environment.hpp"
#include "check/elf/elf_file.hpp"
#include "check/program/listing.hpp"

namespace mpicheck {

struct Object {
  std::string name;  // as needed or preloaded
  std::string path;  // empty if missing
  std::shared_ptr<const ElfFile> elf;
  Words needed_by;  // the chain that leads here, from the program or a preload
  bool preload_only = false;

  // `needed_by` and then itself.
  Words chain() const;
};

// Who is asking. A launch is about to run the program anyway; an inspection is not.
enum class Occasion { Launch, Inspection };

class Image {
 public:
  // `label` names the program in messages. With `module`, the image is that shared object's, as
  // the program would dlopen it.
  Image(const std::string& label, const std::string& path, std::shared_ptr<const ElfFile> elf,
        const Environment& env, Occasion occasion, const std::string& module = "");

  // Of a running process, from the files that it has mapped, the program first.
  Image(std::vector<Object> mapped, Environment env);

  const std::vector<Object>& objects() const { return objects_; }
  const Object& program() const { return objects_.front(); }
  const std::string& interpreter() const { return interpreter_; }
  const Listing& listing() const { return listing_; }
  const Environment& env() const { return env_; }

  // Why the libraries are not known; empty if they are.
  const std::string& unlisted() const { return unlisted_; }
  // The loader was asked, and crashed or hung. On another node it may well answer.
  bool loader_failed() const { return loader_failed_; }

  const Object* provider_of(std::string_view symbol) const;
  const Object* named(std::string_view prefix) const;

  // What the loader would say if `opener` loaded `library` too.
  Listing try_loading(const std::string& library, const Object& opener) const;

  // The file that `opener` would get from dlopen(name); empty if none.
  std::string find_library(const std::string& name, const Object& opener) const;

 private:
  std::string refusal_to_run_loader(const ElfFile& executable);
  std::optional<Listing> list(const Environment& env) const;
  void trace_chains();

  Environment env_;
  Occasion occasion_;
  std::string interpreter_;
  Words loader_command_;
  std::string unlisted_;
  bool loader_failed_ = false;
  Listing listing_;
  std::vector<Object> objects_;
};

// The folders in a file's RUNPATH or RPATH.
Words search_folders(const ElfFile& elf, const std::string& path);

}  // namespace mpicheck
