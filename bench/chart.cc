#include "bench/chart.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "bench/printable.h"

namespace baton::bench {
namespace {

using absl::StrAppendFormat;

// In pixels. The last four bound the plotted area inside a panel.
constexpr int kHeaderHeight = 64;
constexpr int kPanelWidth = 380;
constexpr int kPanelHeight = 300;
constexpr int kLeft = 64;
constexpr int kRight = 364;
constexpr int kTop = 56;
constexpr int kBottom = 240;

constexpr int kColumns = 3;
constexpr int kMaxTickLabels = 9;
// Told apart with any colour vision, and in grey by their dashes.
constexpr const char* kColours[] = {"#0072b2", "#d55e00"};
constexpr const char* kDashes[] = {"none", "6 3"};

std::string Text(double x, double y, std::string_view attributes, std::string_view text) {
  const std::string escaped =
      absl::StrReplaceAll(Printable(text, 160), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  return absl::StrFormat("<text x='%.1f' y='%.1f' %s>%s</text>\n", x, y, attributes, escaped);
}

// 1, 2 or 5 times a power of ten, of which at most five reach `highest`.
double GridStep(double highest) {
  const double power = std::pow(10, std::floor(std::log10(highest / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= highest) return factor * power;
  }
  return 10 * power;
}

class PanelDrawing {
 public:
  PanelDrawing(const Chart& chart, const Panel& panel) : chart_(chart), panel_(panel) {
    double highest = 0;
    for (const Series& series : panel.series) {
      for (const auto& value : series.values) highest = std::max(highest, value.value_or(0));
    }
    if (highest == 0) highest = 1;
    step_ = GridStep(highest);
    steps_ = std::ceil(highest / step_);
  }

  std::string Svg() const {
    std::string svg = Text(kLeft, 22, "font-size='14' font-weight='bold'", panel_.title) + Axes();
    for (int i = 0; i < panel_.series.size(); ++i) svg += Line(i);
    return svg;
  }

 private:
  double X(int tick) const { return kLeft + (kRight - kLeft) * (tick + 0.5) / chart_.ticks.size(); }
  double Y(double value) const { return kBottom - (kBottom - kTop) * value / (step_ * steps_); }

  std::string Axes() const {
    std::string svg;
    for (int i = 0; i <= steps_; ++i) {
      const double y = Y(i * step_);
      StrAppendFormat(&svg, "<path d='M%d %.1fH%d' stroke='%s'/>\n", kLeft, y, kRight,
                      i == 0 ? "#555" : "#e2e2e2");
      svg += Text(kLeft - 6, y + 4, "text-anchor='end'", absl::StrFormat("%.7g", i * step_));
    }
    const int stride = (chart_.ticks.size() + kMaxTickLabels - 1) / kMaxTickLabels;
    for (int i = 0; i < chart_.ticks.size(); ++i) {
      const Tick& tick = chart_.ticks[i];
      if (i % stride == 0) svg += Text(X(i), kBottom + 16, "text-anchor='middle'", tick.label);
      if (tick.warning.empty()) continue;
      svg +=
          Text(X(i), kBottom + 28, "text-anchor='middle' font-size='9' fill='#c00'", tick.warning);
    }
    return svg + Text((kLeft + kRight) / 2.0, kBottom + 42, "text-anchor='middle'", chart_.x_title);
  }

  // With its entry in the legend. Nothing, for a series with no value.
  std::string Line(int index) const {
    const Series& series = panel_.series[index];
    const char* colour = kColours[index % std::size(kColours)];
    std::string path;
    std::string dots;
    for (int i = 0; i < series.values.size(); ++i) {
      if (!series.values[i]) continue;
      const double y = Y(*series.values[i]);
      StrAppendFormat(&path, "%c%.1f %.1f", i > 0 && series.values[i - 1] ? 'L' : 'M', X(i), y);
      StrAppendFormat(&dots, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", X(i), y, colour);
    }
    if (dots.empty()) return "";
    const int legend_x = kLeft + 120 * index;
    return absl::StrFormat(
        "<path d='M%d 38h21%s' fill='none' stroke='%s' stroke-width='2' "
        "stroke-dasharray='%s'/>\n%s%s",
        legend_x, path, colour, kDashes[index % std::size(kDashes)], dots,
        Text(legend_x + 26, 42, "", series.name));
  }

  const Chart& chart_;
  const Panel& panel_;
  double step_;
  int steps_;
};

}  // namespace

std::string ChartSvg(const Chart& chart) {
  const int rows = (chart.panels.size() + kColumns - 1) / kColumns;
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' "
      "font-family='Helvetica, Arial, DejaVu Sans, sans-serif' font-size='12' fill='#222'>\n"
      "<rect width='%1$d' height='%2$d' fill='#fff'/>\n",
      kColumns * kPanelWidth + 16, kHeaderHeight + rows * kPanelHeight);
  svg += Text(kLeft, 30, "font-size='18' font-weight='bold'", chart.title);
  svg += Text(kLeft, 50, "fill='#555'", chart.subtitle);
  for (int i = 0; i < chart.panels.size(); ++i) {
    StrAppendFormat(&svg, "<g transform='translate(%d %d)'>\n%s</g>\n", i % kColumns * kPanelWidth,
                    kHeaderHeight + i / kColumns * kPanelHeight,
                    PanelDrawing(chart, chart.panels[i]).Svg());
  }
  return svg + "</svg>\n";
}

}  // namespace baton::bench
