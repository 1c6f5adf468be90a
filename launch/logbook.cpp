#include "launch/logbook.hpp"

#include <sys/wait.h>
#include <syslog.h>

namespace mpicheck {

void Logbook::take_duty() {
  Duty none = Duty::None;
  duty_.compare_exchange_strong(none, Duty::ByRule);
}

void Logbook::keep(const Draft& draft) {
  if (draft.knows <= knows_ || draft.line.size() > text_.size()) return;
  size_ = 0;  // The caller may be killed at any moment.
  draft.line.copy(text_.data(), text_.size());
  size_ = draft.line.size();
  knows_ = draft.knows;
}

void Logbook::step_stopped(Reason reason, int exit_code) {
  exit_code_ = exit_code;
  reason_ = static_cast<uint8_t>(reason) + 1;
  if (reason == Reason::Refusal && duty_ != Duty::Named) duty_ = Duty::Relieved;
}

void Logbook::task_ended(int wait_status) {
  if (wait_status_ == 0) wait_status_ = wait_status;
}

std::string Logbook::line() const {
  constexpr std::array reasons = {"refused", "aborted", "stuck", "crashed"};
  const size_t size = size_;
  if (size < 2 || size > text_.size()) return "";
  const int status = wait_status_;
  const char* ending = WIFSIGNALED(status) ? "killed" : status != 0 ? "failed" : "completed";
  int exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  if (const size_t reason = reason_; reason > 0 && reason <= reasons.size()) {
    ending = reasons.at(reason - 1);
    exit_code = exit_code_;
  }
  return std::string(text_.data(), size - 1) + R"(,"ending":")" + ending + R"(","exit_code":)" +
         std::to_string(exit_code) + "}";
}

void write_to_log(const std::string& line) {
  if (line.empty()) return;
  openlog("mpi-check", 0, LOG_USER);
  syslog(LOG_NOTICE, "%s", line.c_str());
}

}  // namespace mpicheck
