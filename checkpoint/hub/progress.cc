#include "checkpoint/hub/progress.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_format.h"

namespace baton {
namespace {

constexpr uint64_t kSmallBytes = 10'000'000;
constexpr int kBarWidth = 20;

}  // namespace

Progress::Progress(std::FILE* out, std::string name, uint64_t total_bytes)
    : out_(out),
      terminal_(isatty(fileno(out)) != 0),
      name_(std::move(name)),
      total_bytes_(total_bytes) {}

Progress::~Progress() {
  if (terminal_ && shown_step_ >= 0) std::fputc('\n', out_);
}

void Progress::Show(uint64_t done_bytes) {
  if (total_bytes_ < kSmallBytes) return;
  const double share = std::min(1.0, static_cast<double>(done_bytes) / total_bytes_);
  const int step = static_cast<int>(share * (terminal_ ? 1000 : 4));
  if (std::exchange(shown_step_, step) == step) return;

  const std::string amount = absl::StrFormat("%3d%% of %d MB", static_cast<int>(share * 100),
                                             (total_bytes_ + 500'000) / 1'000'000);
  if (!terminal_) {
    LOG(INFO) << "Downloading " << name_ << ": " << amount;
    return;
  }
  const std::string bar(static_cast<int>(share * kBarWidth), '#');
  absl::FPrintF(out_, "\r%.36s [%-*s] %s", name_, kBarWidth, bar, amount);
  std::fflush(out_);
}

}  // namespace baton
