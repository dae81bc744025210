#include "bench/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/str_format.h"

namespace baton::bench {
namespace {

constexpr int64_t kBarWidth = 20;
constexpr Duration kDrawPeriod = std::chrono::milliseconds(200);

int Columns(std::FILE* terminal) {
  winsize size{};
  return ioctl(fileno(terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::FILE* out, std::string name, int requests)
    : out_(out), terminal_(isatty(fileno(out)) != 0), name_(std::move(name)), requests_(requests) {}

ProgressBar::~ProgressBar() {
  if (!terminal_) return;
  std::fputs("\r\x1b[K", out_);
  std::fflush(out_);
}

void ProgressBar::Show(const Progress& progress) {
  const Deadline now = std::chrono::steady_clock::now();
  if (!terminal_ || now < next_draw_) return;
  next_draw_ = now + kDrawPeriod;
  const std::string line =
      absl::StrFormat("[%-*s] %d/%d, %d open, %d failed, %.0f s: %s", int{kBarWidth},
                      std::string(kBarWidth * progress.ended / requests_, '#'), progress.ended,
                      requests_, progress.open, progress.failed, ToSeconds(now - start_), name_);
  // A line that wrapped could not be redrawn.
  absl::FPrintF(out_, "\r%s\x1b[K", line.substr(0, Columns(out_) - 1));
  std::fflush(out_);
}

}  // namespace baton::bench
