#include "check/site/plugstack.hpp"

#include <glob.h>

#include "base/system.hpp"
#include "check/site/slurm_conf.hpp"

namespace mpicheck {
namespace {

constexpr const char* dos_line =
    " ends with a carriage return, which Slurm takes for a part of the path";

bool is_ours(const std::string& word) {
  return contains(word, "spank_mpi_check");
}

Words files_matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  Words files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

std::string obstacle_to_plugin(const Words& words) {
  if (words.size() < 2 || !is_ours(words[1]) || !one_of(words[0], {"optional", "required"})) {
    return "the line must begin with \"optional\" and the plugin's path, and cannot continue "
           "another";
  }
  return ends_with(words[1], "\r") ? std::string("the line") + dos_line : "";
}

std::string obstacle_to_include(const Words& words, const std::string& file) {
  if (words[0] != "include") return "\"" + words[0] + "\" in " + file + " must be in lower case";
  return ends_with(words[1], "\r") ? "the include line in " + file + dos_line : "";
}

void read(const std::string& file, const std::string& obstacle, std::vector<PluginLine>& lines,
          size_t& files) {
  if (++files > most_included_files) return;
  for (const std::string& line : split(read_file(file).value_or(""), "\n")) {
    const Words words = split(line.substr(0, line.find('#')), " \t");
    if (words.size() > 1 && lower(words[0]) == "include") {
      const std::string base = starts_with(words[1], "/") ? "" : dir_name(file) + "/";
      for (const std::string& other : files_matching(base + std::string(trim(words[1])))) {
        read(other, obstacle.empty() ? obstacle_to_include(words, file) : obstacle, lines, files);
      }
    } else if (any(words, is_ours)) {
      lines.push_back({file, words, obstacle.empty() ? obstacle_to_plugin(words) : obstacle});
    }
  }
}

}  // namespace

std::vector<PluginLine> our_plugstack_lines(const std::string& path) {
  std::vector<PluginLine> lines;
  size_t files = 0;
  read(path, "", lines, files);
  return lines;
}

}  // namespace mpicheck
