#include "check/program/python_paths.hpp"

#include "base/system.hpp"

namespace mpicheck::python {
namespace {

bool venv_hides_system(const std::string& settings) {
  return !any(split(lower(settings), "\n"), [](const std::string& line) {
    return split(line, " =\r") == Words{"include-system-site-packages", "true"};
  });
}

}  // namespace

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

std::string mpi4py_module(const Words& folders, const Environment& env) {
  for (std::string package : folders) {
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

}  // namespace mpicheck::python
