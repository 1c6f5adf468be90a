#include "check/program/image.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "base/system.hpp"

namespace mpicheck {
namespace {

std::string system_loader() {
  return std::string(ElfFile::open("/bin/sh")->interpreter());
}

bool is_system_loader(const std::string& path) {
  return real_path(path) == real_path(system_loader());
}

bool answers_to(const Object& object, std::string_view needed) {
  return object.name == needed || object.elf->soname() == needed;
}

}  // namespace

Words Object::chain() const {
  Words links = needed_by;
  links.push_back(name);
  return links;
}

Words search_folders(const ElfFile& elf, const std::string& path) {
  Words folders = split(elf.search_path(), ":");
  for (std::string& folder : folders) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (starts_with(folder, origin)) folder.replace(0, origin.size(), dir_name(path));
    }
  }
  return folders;
}

Image::Image(const std::string& label, const std::string& path, std::shared_ptr<const ElfFile> elf,
             const Environment& env, Occasion occasion, const std::string& module)
    : env_(env), occasion_(occasion), interpreter_(elf->interpreter()) {
  // The kernel resolves links before the loader expands $ORIGIN.
  const std::string subject = real_path(module.empty() ? path : module);
  objects_.push_back({label, subject, module.empty() ? std::move(elf) : ElfFile::open(subject)});
  if (occasion == Occasion::Inspection && program().elf->is_library() && interpreter_.empty()) {
    interpreter_ = system_loader();
    if (interpreter_.empty()) unlisted_ = "it is a library, and /bin/sh has no loader to ask";
  }
  if (interpreter_.empty()) return;
  unlisted_ = refusal_to_run_loader(*program().elf);
  if (!unlisted_.empty()) return;
  loader_command_.push_back(subject);
  auto listing = list(env_);
  if (!listing) {
    loader_failed_ = true;
    unlisted_ = "its loader crashed or hung: a library may be truncated or not a regular file";
    return;
  }
  listing_ = std::move(*listing);
  for (const Listing::Entry& entry : listing_.entries) {
    objects_.push_back({entry.name, entry.path, ElfFile::open(entry.path)});
  }
  trace_chains();
}

Image::Image(std::vector<Object> mapped, Environment env)
    : env_(std::move(env)), occasion_(Occasion::Launch), objects_(std::move(mapped)) {
  trace_chains();
  // What the program does not need, it has opened itself.
  for (Object& object : objects_) {
    if (std::exchange(object.preload_only, false)) object.needed_by[0] = program().name;
  }
}

// Sets the loader's command if it is safe to run.
std::string Image::refusal_to_run_loader(const ElfFile& executable) {
  const auto loader = ElfFile::open(interpreter_);
  if (!loader->good()) return "its interpreter " + interpreter_ + " " + loader->problem();
  if (occasion_ == Occasion::Inspection && executable.has_audit_library()) {
    return "listing its libraries would run its audit library";
  }
  if (occasion_ == Occasion::Inspection && geteuid() == 0 && !is_system_loader(interpreter_)) {
    return "root does not run its interpreter " + interpreter_ + "; inspect it as its user";
  }
  if (loader->defines("_rtld_global")) {
    loader_command_ = {interpreter_};
  } else if (loader->mentions("musl libc")) {
    loader_command_ = {interpreter_, "--list"};
  } else {
    return "its interpreter " + interpreter_ + " is neither glibc's nor musl's";
  }
  return "";
}

std::optional<Listing> Image::list(const Environment& env) const {
  // Not LD_AUDIT, LD_WARN and their like, which would run code.
  Environment loader_env = env.select({"LD_LIBRARY_PATH=", "LD_PRELOAD=", "GLIBC_TUNABLES="});
  loader_env.set("LD_TRACE_LOADED_OBJECTS", "1");
  // A launch can wait for a cold shared file system, as the program itself would.
  const int timeout_ms = occasion_ == Occasion::Launch ? 60000 : 3000;
  const Captured run = capture(loader_command_, loader_env, timeout_ms);
  Listing listing = Listing::parse(run.output);
  if (!run.finished || (run.exit_code != 0 && listing.errors.empty())) return std::nullopt;
  return listing;
}

// Breadth first from the program, then from whatever is left, which a preload brought in.
void Image::trace_chains() {
  std::vector<bool> reached(objects_.size());
  for (size_t root = 0; root < objects_.size(); ++root) {
    if (reached[root]) continue;
    reached[root] = true;
    objects_[root].preload_only = root > 0;
    if (root > 0) objects_[root].needed_by = {"LD_PRELOAD"};
    std::vector<size_t> queue = {root};
    for (size_t next = 0; next < queue.size(); ++next) {
      const Object& parent = objects_[queue[next]];
      for (size_t index = 1; index < objects_.size(); ++index) {
        const auto is_needed = [&](auto needed) { return answers_to(objects_[index], needed); };
        if (reached[index] || !any(parent.elf->needed(), is_needed)) continue;
        reached[index] = true;
        objects_[index].needed_by = parent.chain();
        objects_[index].preload_only = parent.preload_only;
        queue.push_back(index);
      }
    }
  }
}

const Object* Image::provider_of(std::string_view symbol) const {
  for (const Object& object : objects_) {
    if (object.elf->defines(symbol)) return &object;
  }
  return nullptr;
}

const Object* Image::named(std::string_view prefix) const {
  for (size_t index = 1; index < objects_.size(); ++index) {
    if (starts_with(base_name(objects_[index].name), prefix)) return &objects_[index];
  }
  return nullptr;
}

Listing Image::try_loading(const std::string& library, const Object& opener) const {
  if (loader_command_.empty()) return {};
  Environment env = env_;
  env.apply({Edit::append("LD_PRELOAD", library)});
  for (const std::string& folder : search_folders(*opener.elf, opener.path)) {
    env.apply({Edit::append("LD_LIBRARY_PATH", folder)});
  }
  return list(env).value_or(Listing{});
}

std::string Image::find_library(const std::string& name, const Object& opener) const {
  if (contains(name, "/")) return exists(name) ? name : "";
  // The usual places first: asking the loader costs as much as the rest of the check.
  Words folders = split(env_.get("LD_LIBRARY_PATH"), ":");
  extend(folders, search_folders(*opener.elf, opener.path));
  if (const Object* libc = named("libc.so")) folders.push_back(dir_name(libc->path));
  for (std::string& path : folders) {
    if (exists(path.append("/").append(name))) return path;
  }
  for (const Listing::Entry& entry : try_loading(name, opener).entries) {
    if (entry.name == name) return entry.path;
  }
  return "";
}

}  // namespace mpicheck
