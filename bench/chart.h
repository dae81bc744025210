// Line charts as SVG. Every string is drawn as text, whatever it holds.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace baton::bench {

struct Series {
  std::string name;
  std::vector<std::optional<double>> values;  // [ticks], none negative.
};

// Its y axis starts at 0.
struct Panel {
  std::string title;
  std::vector<Series> series;
};

struct Tick {
  std::string label;
  std::string warning;  // In red, below the label.
};

// Panels in rows of three, with the same evenly spaced ticks along x.
struct Chart {
  std::string title;
  std::string subtitle;
  std::string x_title;
  std::vector<Tick> ticks;
  std::vector<Panel> panels;
};

std::string ChartSvg(const Chart& chart);

}  // namespace baton::bench
