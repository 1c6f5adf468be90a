#include "check/program/python.hpp"

#include "base/system.hpp"

namespace mpicheck {
namespace {

bool source_imports_mpi4py(std::string_view source) {
  return any(split(source, "\n\r;"), [](const std::string& statement) {
    const Words words = split(statement, " \t,.\xef\xbb\xbf");  // The last three are a BOM.
    return words.size() > 1 && ((words[0] == "from" && words[1] == "mpi4py") ||
                                (words[0] == "import" && has(words, "mpi4py")));
  });
}

bool command_imports_mpi4py(const Words& command) {
  for (size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    const std::string value = index + 1 < command.size() ? command[index + 1] : "";
    if (starts_with(word, "-m")) {
      return starts_with(word == "-m" ? value : word.substr(2), "mpi4py");
    }
    if (word == "-c") return source_imports_mpi4py(value);
    if (!starts_with(word, "-")) return source_imports_mpi4py(read_file(word).value_or(""));
    if (one_of(word, {"-W", "-X"})) ++index;
  }
  return false;
}

bool venv_hides_system(const std::string& settings) {
  return !any(split(lower(settings), "\n"), [](const std::string& line) {
    return split(line, " =\r") == Words{"include-system-site-packages", "true"};
  });
}

// In the order of sys.path.
Words package_folders(const std::string& python, const Environment& env) {
  const std::string binary = real_path(python);
  const std::string version = "/" + std::string(base_name(binary));  // "/python3.11"
  const std::string prefix = dir_name(dir_name(binary));
  const std::string venv = dir_name(python) + "/..";
  Words folders = split(env.get("PYTHONPATH"), ":");
  if (const auto settings = read_file(venv + "/pyvenv.cfg")) {
    folders.push_back(venv + "/lib" + version + "/site-packages");
    for (const std::string& name : list_folder(venv + "/lib")) {  // for venv --copies
      folders.push_back(join({venv, "lib", name, "site-packages"}, "/"));
    }
    if (venv_hides_system(*settings)) return folders;
  }
  if (env.get("PYTHONNOUSERSITE").empty()) {
    const std::string base = env.find("PYTHONUSERBASE").value_or(env.get("HOME") + "/.local");
    folders.push_back(base + "/lib" + version + "/site-packages");
  }
  extend(folders,
         {prefix + "/local/lib" + version + "/dist-packages",
          prefix + "/local/lib64" + version + "/site-packages",
          prefix + "/lib64" + version + "/site-packages",
          prefix + "/lib" + version + "/site-packages", prefix + "/lib/python3/dist-packages"});
  return folders;
}

}  // namespace

bool is_python(std::string_view path) {
  constexpr std::string_view stem = "python";
  const std::string_view name = base_name(path);
  return starts_with(name, stem) &&
         name.find_first_not_of("0123456789.t", stem.size()) == std::string_view::npos;
}

std::string find_mpi4py(const std::string& python, const Words& command, const Environment& env) {
  if (!command_imports_mpi4py(command)) return "";
  for (std::string& package : package_folders(python, env)) {
    package += "/mpi4py/";
    const Words files = list_folder(package);
    if (files.empty()) continue;
    // Wheels of mpi4py 4.1 hold one module for each MPI ABI and probe for a library at import.
    const std::string abi =
        has(files, "_mpiabi.py") && any(files, [](auto& file) { return contains(file, ".mpich."); })
            ? "." + lower(env.get("MPI4PY_MPIABI")) + "."
            : "";
    for (const std::string& file : files) {
      if (starts_with(file, "MPI.") && ends_with(file, ".so") && contains(file, abi)) {
        return package + file;
      }
    }
    break;
  }
  return "";
}

}  // namespace mpicheck
