#include "check/program/python.hpp"

#include <deque>
#include <map>
#include <set>

#include "base/system.hpp"
#include "check/program/wrappers.hpp"

namespace mpicheck {
namespace {

using Imports = PythonCode::Imports;

constexpr size_t most_modules = 256;

class Walk {
 public:
  Walk(const Words& package_folders, python::Role role) : all_(package_folders), role_(role) {
    for (const std::string& folder : all_) {
      if (!ends_with(folder, "-packages") && !contains(folder, "-packages/")) {
        own_.push_back(folder);
      }
    }
  }

  PythonCode run(const Words& command) {
    for (size_t index = 1; index < command.size(); ++index) {
      const std::string& word = command[index];
      if (one_of(word, {"-W", "-X"})) {
        ++index;
        continue;
      }
      if (!starts_with(word, "-")) {
        run_script(word);
        break;
      }
      // Letters can stand together, as in -um pkg and -mpkg.
      const size_t at = word.find_first_not_of("bBdEiIOPqsSuvx", 1);
      if (at == std::string::npos || !contains("cm", word.substr(at, 1))) continue;
      const bool is_apart = at + 1 == word.size() && index + 1 < command.size();
      const std::string value = is_apart ? command[++index] : word.substr(at + 1);
      own_.insert(own_.begin(), ".");
      if (word[at] == 'c') {
        read({command[0] + " -c", true}, value);
        break;
      }
      run_module(value);
      // These run the script or module that follows.
      if (!one_of(value, {"mpi4py", "cProfile", "profile", "pdb"})) break;
      if (index + 1 < command.size() && one_of(command[index + 1], {"-o", "-s"})) index += 2;
    }
    for (size_t count = 0; !queue_.empty() && count < most_modules; ++count) {
      const File file = std::move(queue_.front());
      queue_.pop_front();
      read(file, read_file(file.path).value_or(""));
    }
    if (starts_by_hand_) code_.imports_mpi = std::min(code_.imports_mpi, Imports::Perhaps);
    return code_;
  }

 private:
  struct File {
    std::string path;
    bool always;
  };

  void run_script(const std::string& path) {
    const bool is_folder = exists(path + "/__main__.py");
    own_.insert(own_.begin(), is_folder ? path : dir_name(real_path(path)));
    const std::string text = read_file(is_folder ? path + "/__main__.py" : path).value_or("");
    // What pip writes for a console script only calls the package that it belongs to.
    constexpr size_t longest_entry_point = 1024;
    if (text.size() < longest_entry_point && contains(text, "sys.exit(") &&
        base_name(own_[0]) == "bin") {
      for (const auto& import : python::imports_in(python::parse(text))) adopt(import.module);
    }
    read({path, true}, text);
  }

  void run_module(const std::string& module) {
    adopt(module);
    follow(module + ".__main__", true, "");
  }

  void adopt(const std::string& module) { adopted_.insert(module.substr(0, module.find('.'))); }

  void read(const File& file, const std::string& text) {
    const auto statements = python::parse(text);
    for (const auto& import : python::imports_in(statements)) {
      follow(import.module, file.always && import.always, file.path);
    }
    if (code_.separate_work.empty()) {
      const bool is_tool = role_ == python::Role::Wrapper && contains(file.path, "-packages/");
      const std::string sign =
          python::separate_work_in(statements, is_tool ? python::Role::Tool : role_);
      if (!sign.empty()) code_.separate_work = file.path + " " + sign;
    }
    for (const auto& statement : statements) {
      starts_by_hand_ |= any(statement.tokens, [](auto& token) { return token.is("rc"); }) &&
                         any(statement.tokens, [](auto& token) { return token.is("initialize"); });
      for (const python::Token& token : statement.tokens) {
        if (token.is("MPIPoolExecutor") || token.is("Spawn") || token.is("Spawn_multiple")) {
          code_.spawn_call = token.text;
        }
      }
      // A statement that is only a string is documentation.
      code_.names_launcher |= statement.tokens.size() > 1 && any(statement.tokens, [](auto& token) {
                                return token.kind == python::Token::Kind::String &&
                                       is_mpi_launcher(token.text.substr(0, token.text.find(' ')));
                              });
    }
  }

  void follow(const std::string& module, bool always, const std::string& importer) {
    const Words parts = split(module, ".");
    const size_t dots = std::min(module.find_first_not_of('.'), module.size());
    if (parts.empty() || contains(module, "/")) return;
    if (dots == 0 && parts[0] == "mpi4py") {
      // The package alone loads no MPI.
      if (parts.size() == 1 ||
          one_of(parts[1], {"rc", "get_config", "get_include", "__version__"})) {
        return;
      }
      code_.imports_mpi = std::max(code_.imports_mpi, always ? Imports::Always : Imports::Perhaps);
      return;
    }
    std::string path = dots == 0 ? folder_with(parts[0]) : importer;
    for (size_t level = 0; level < dots; ++level) path = dir_name(path);
    for (size_t index = 0; index < parts.size() && !path.empty(); ++index) {
      path += "/" + parts[index];
      if (!add(path + "/__init__.py", always) && add(path + ".py", always)) break;
    }
  }

  std::string folder_with(const std::string& package) {
    const auto [known, is_new] = folders_.emplace(package, "");
    Words folders = is_new ? own_ : Words();
    if (is_new && adopted_.count(package) > 0) extend(folders, with_editable(all_));
    for (const std::string& folder : folders) {
      const std::string path = join({folder, package}, "/");
      if (exists(path + ".py") || exists(path + "/.")) return known->second = folder;
    }
    return known->second;
  }

  // `pip install -e` names the project's folder in a .pth file.
  static Words with_editable(Words folders) {
    for (const std::string& folder : Words(folders)) {
      for (const std::string& file : matching_files(folder + "/*.pth")) {
        for (const std::string& line : split(read_file(file).value_or(""), "\r\n")) {
          if (starts_with(line, "/")) folders.push_back(line);
        }
      }
    }
    return folders;
  }

  // What is always imported is read first, so a file is read as that if it can be.
  bool add(const std::string& path, bool always) {
    if (seen_.count({path, true}) > 0 || seen_.count({path, always}) > 0) return true;
    if (!exists(path)) return false;
    seen_.insert({path, always});
    always ? queue_.push_front({path, true}) : queue_.push_back({path, false});
    return true;
  }

  const Words& all_;
  python::Role role_;
  bool starts_by_hand_ = false;
  Words own_;
  std::set<std::string> adopted_;  // the packages that are run, wherever they are installed
  std::map<std::string, std::string> folders_;
  std::set<std::pair<std::string, bool>> seen_;
  std::deque<File> queue_;
  PythonCode code_;
};

}  // namespace

bool is_python(std::string_view path) {
  constexpr std::string_view stem = "python";
  const std::string_view name = base_name(path);
  return starts_with(name, stem) &&
         name.find_first_not_of("0123456789.t", stem.size()) == std::string_view::npos;
}

PythonCode PythonCode::read(const Words& command, const Words& package_folders, python::Role role) {
  return Walk(package_folders, role).run(command);
}

}  // namespace mpicheck
