#include "client/cli/activity.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <tuple>
#include <utility>

#include "client/cli/layout.hpp"
#include "proto/error.hpp"

namespace warmsolve::cli {
namespace {

constexpr std::chrono::milliseconds kTick{25};
constexpr int kTicksPerDrawing = 8;

std::atomic<bool> interrupted = false;

void note_interrupt(int /*signal*/) {
  interrupted = true;
}

void on_interrupt(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

/// Replaces the terminal's current line.
void show(const std::string& line) {
  const std::string bytes = "\r" + line + "\033[K";
  std::ignore = write(STDERR_FILENO, bytes.data(), bytes.size());
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Deadline deadline_after(std::optional<double> seconds) {
  if (!seconds) return std::nullopt;
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
}

Activity::Activity(std::string label, bool shown)
    : label_(std::move(label)),
      shown_(shown),
      watcher_([this](const std::stop_token& finished) { watch(finished); }) {}

Activity::~Activity() {
  on_interrupt(SIG_DFL);
}

io::Progress Activity::progress() {
  on_interrupt(note_interrupt);
  return [this](std::int64_t done, std::int64_t total) {
    if (interrupted) throw Error(ErrorCode::cancelled, "cancelled while " + label_);
    advance(done, total);
  };
}

Control Activity::control(Deadline deadline) {
  on_interrupt(note_interrupt);
  return {cancel_.get_token(), deadline,
          [this](std::int64_t done, std::int64_t total) { advance(done, total); }};
}

void Activity::advance(std::int64_t done, std::int64_t total) {
  if (total > 0) fraction_ = static_cast<double>(done) / static_cast<double>(total);
}

double Activity::elapsed_ms() const {
  return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
}

void Activity::watch(const std::stop_token& finished) {
  const bool terminal = shown_ && isatty(STDERR_FILENO) != 0;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  int ticks = 0;
  while (!sleeper.wait_for(lock, finished, kTick, [&] { return finished.stop_requested(); })) {
    if (interrupted) cancel_.request_stop();
    if (++ticks % kTicksPerDrawing == 0 && terminal) draw();
  }
  if (ticks >= kTicksPerDrawing && terminal) show("");
}

void Activity::draw() const {
  const double fraction = fraction_;
  const std::string percent = fraction > 0 ? fmt::format("{:3.0f}%  ", 100 * fraction) : "";
  // A line that wrapped could not be erased.
  show(fmt::format("{:.{}}", fmt::format("{:5.1f} s  {}{}", elapsed_ms() / 1000, percent, printable(label_)),
                   terminal_width() - 1));
}

}  // namespace warmsolve::cli
