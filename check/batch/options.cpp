#include "check/batch/options.hpp"

namespace mpicheck::batch {
namespace {

// Those of Slurm 22.05 to 26.05 (src/common/slurm_opt.c). A flag may have a value after "=".
constexpr std::string_view srun_flags =
    "async bcast compress consolidate-segments contiguous disable-status exact exclusive "
    "external-launcher get-user-env help hold ignore-pbs immediate interactive kill-on-bad-exit "
    "label mpi-check multi-prog nice no-allocate no-kill no-requeue oom-kill-step overcommit "
    "overlap oversubscribe parsable preserve-env propagate pty quiet quit-on-interrupt reboot "
    "requeue resv-ports send-libs spread-job spread-segments stepmgr test-only unbuffered usage "
    "use-min-nodes verbose version wait-for-children whole x11";
constexpr std::string_view srun_valued =
    "accel-bind account acctg-freq array batch bb bbf bcast-exclude begin chdir cluster-constraint "
    "clusters comment constraint container container-id container-image container-mounts "
    "container-name container-type container-workdir core-spec cores-per-socket cpu-bind cpu-freq "
    "cpu_bind cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution epilog error "
    "exclude export export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node "
    "gpus-per-socket gpus-per-task gres gres-flags het-group hint ignore-signals input job-name "
    "jobid kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu "
    "mem-per-gpu mem-update mincpus mpi mpi-preload msg-timeout network nodefile nodelist nodes "
    "ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres "
    "open-mode output pack-group partition prefer priority profile prolog qos relative reservation "
    "resources segment signal slurmd-debug sockets-per-node switches task-epilog task-prolog "
    "tasks-per-node thread-spec threads threads-per-core time time-min tmp treewidth tres-bind "
    "tres-per-task uid wait wait-all-nodes wckey wrap";
constexpr std::string_view srun_flag_letters = "EHOQVXZhlsuv";
constexpr std::string_view srun_joined_letters = "IKk";  // Their value is never the next word.
constexpr std::string_view srun_valued_letters = "ABCDFGJLMNSTWabcdeimnopqrtwx";

// Those of Open MPI 3 to 5, MPICH and Intel MPI, which all take one dash or two.
constexpr std::string_view mpirun_flags =
    "V allow-run-as-root bind-to-core bind-to-socket bycore bynode byslot check-mpi check_mpi "
    "continuous d debug-daemons disable-auto-cleanup disable-hostname-propagation disable-x "
    "display-allocation display-devel-map display-map display-topo enable-recovery enable-x "
    "envall envnone genvall genvnone h help info l leave-session-attached merge-stderr-to-stdout "
    "nolocal nooversubscribe noprefix oversubscribe pernode pmi-port prepend-rank "
    "print-all-exitcodes print-rank-map q quiet report-bindings rr tag-output timestamp-output "
    "use-hwthread-cpus v verbose version xml";
constexpr std::string_view mpirun_valued =
    "H N am app bind-to binding bootstrap bootstrap-exec c configfile cpu-list cpu-set "
    "cpus-per-proc cpus-per-rank default-hostfile demux display envlist errfile-pattern f genvlist "
    "gpus-per-proc grr gtool gwdir host hostfile hosts iface launcher launcher-exec localhost "
    "machine machinefile map-by membind n np npernode npersocket outfile-pattern output "
    "output-filename path perhost ppn ppr prefix prepend-pattern rank-by rankfile rf rmk stdin "
    "timeout tune usize wd wdir x";
constexpr std::string_view mpirun_pairs = "env genv gmca mca omca pmixmca prtemca";

struct Form {
  std::string name;
  size_t values = 0;  // that it must have
  std::optional<std::string> joined;
};

Form long_form(std::string_view word) {
  const size_t equals = word.find('=');
  Form form{std::string(word.substr(0, equals))};
  if (equals != std::string_view::npos) form.joined = word.substr(equals + 1);
  return form;
}

std::optional<Form> srun_letters(std::string_view letters) {
  const size_t at = letters.find_first_not_of(srun_flag_letters);
  if (at == std::string_view::npos || contains(srun_joined_letters, letters.substr(at, 1))) {
    return Form{};
  }
  if (!contains(srun_valued_letters, letters.substr(at, 1))) return std::nullopt;
  static const std::map<char, std::string> names = {
      {'D', "chdir"}, {'N', "nodes"}, {'i', "input"}, {'m', "distribution"}, {'n', "ntasks"}};
  Form form{names.count(letters[at]) != 0 ? names.at(letters[at]) : "", 1};
  if (at + 1 < letters.size()) form.joined = letters.substr(at + 1);
  return form;
}

std::optional<Form> srun_form(std::string_view word) {
  if (!starts_with(word, "--")) return srun_letters(word.substr(1));
  static const Words flags = split(srun_flags, " ");
  static const Words valued = split(srun_valued, " ");
  Form form = long_form(word.substr(2));
  Words meant;  // getopt takes any abbreviation that no other option shares.
  for (const Words* names : {&flags, &valued}) {
    std::copy_if(names->begin(), names->end(), std::back_inserter(meant),
                 [&](const std::string& name) { return starts_with(name, form.name); });
  }
  if (meant.size() == 1) form.name = meant[0];
  if (!has(meant, form.name) && !form.joined) return std::nullopt;
  form.values = has(valued, form.name) ? 1 : 0;
  return form;
}

std::optional<Form> mpirun_form(std::string_view word) {
  static const Words flags = split(mpirun_flags, " ");
  static const Words valued = split(mpirun_valued, " ");
  static const Words pairs = split(mpirun_pairs, " ");
  Form form = long_form(word.substr(starts_with(word, "--") ? 2 : 1));
  form.values = has(pairs, form.name) ? 2 : has(valued, form.name) ? 1 : 0;
  if (form.values == 0 && !form.joined && !has(flags, form.name)) return std::nullopt;
  return form;
}

using FindForm = std::optional<Form> (*)(std::string_view);

// Moves `next` past one option. Returns why that cannot be done, if so.
std::string take_option(const Arguments& words, size_t& next, FindForm find_form, Segment& out) {
  const Argument& word = words[next++];
  const auto form = find_form(word.text);
  if (!form) return word.known ? "the option " + word.text + " is not known" : unknown_word(word);
  Option option{form->name};
  if (form->joined) option.values.push_back({*form->joined, word.known});
  while (option.values.size() < form->values) {
    if (next == words.size()) return word.text + " has no value";
    option.values.push_back(words[next++]);
    // Hydra takes NAME=VALUE too.
    if (ends_with(form->name, "env") && contains(option.values[0].text, "=")) break;
  }
  out.options.push_back(std::move(option));
  return "";
}

CommandLine read_line(const Arguments& words, FindForm find_form) {
  CommandLine line;
  size_t next = 0;
  do {
    Segment& segment = line.segments.emplace_back();
    while (next < words.size() && starts_with(words[next].text, "-") && words[next].text != "--") {
      line.obstacle = take_option(words, next, find_form, segment);
      if (!line.obstacle.empty()) return line;
    }
    if (next < words.size() && words[next].text == "--") ++next;
    for (; next < words.size() && words[next].text != ":"; ++next) {
      segment.command.push_back(words[next]);
    }
  } while (++next < words.size());
  return line;
}

}  // namespace

const Option* Segment::option(std::initializer_list<std::string_view> names) const {
  const auto found = std::find_if(options.rbegin(), options.rend(),
                                  [&](const Option& one) { return one_of(one.name, names); });
  return found == options.rend() ? nullptr : &*found;
}

CommandLine read_srun_line(const Arguments& words) {
  return read_line(words, srun_form);
}

CommandLine read_mpirun_line(const Arguments& words) {
  return read_line(words, mpirun_form);
}

// sbatch stops at the first command, and expands nothing.
Segment read_directives(std::string_view script) {
  constexpr std::string_view mark = "#SBATCH";
  Segment directives;
  for (const std::string& line : split(script, "\r\n")) {
    if (!trim(line).empty() && !starts_with(trim(line), "#")) break;
    if (!starts_with(line, mark)) continue;
    Words words;
    for (const shell::Command& command : shell::parse("sbatch " + line.substr(mark.size()))) {
      for (const shell::Word& word : command.words) {
        words.push_back(word.value().value_or(word.written));
      }
    }
    if (words.empty()) continue;
    words.erase(words.begin());
    if (words == Words{"hetjob"}) directives.options.push_back({"hetjob"});
    extend(directives.options, read_srun_line(known_arguments(words)).segments[0].options);
  }
  return directives;
}

std::string unknown_word(const Argument& word) {
  return "the value of " + word.text + " is known only when the script runs";
}

}  // namespace mpicheck::batch
