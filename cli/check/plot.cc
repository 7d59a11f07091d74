// All text in it is numbers and built-in names, so nothing needs escaping.
#include "check/plot.h"

#include <algorithm>

namespace normfuse::cli {
namespace {

constexpr double kLeft = 70;
constexpr double kWidth = 640;
constexpr double kMostHeight = 256;
constexpr double kBar = 48;
constexpr double kGap = 6;
constexpr std::int64_t kMostCellsAcross = 160;
constexpr std::int64_t kMostCellsDown = 64;
constexpr const char* kSmallColour = "#2b6cb0";
constexpr const char* kLargeColour = "#c53030";

struct Cell {
  void add(Mark mark) {
    ++elements;
    wrong += mark != Mark::right ? 1 : 0;
    worst = std::max(worst, mark);
  }
  double share() const { return double(wrong) / double(elements); }
  const char* colour() const { return worst == Mark::far ? kLargeColour : kSmallColour; }

  std::int64_t elements = 0;
  std::int64_t wrong = 0;
  Mark worst = Mark::right;
};

std::string box(double x, double y, double width, double height, std::string_view colour,
                double opacity = 1) {
  return concat("<rect x='", float(x), "' y='", float(y), "' width='", float(width), "' height='",
                float(height), "' fill='", colour, "' opacity='", float(opacity), "'/>\n");
}

std::string label(double x, double y, const std::string& text, std::string_view anchor = "start") {
  return concat("<text x='", float(x), "' y='", float(y), "' text-anchor='", anchor, "'>", text,
                "</text>\n");
}

// Moves `top` past it.
std::string panel(const std::string& name, const Judgement& judgement, std::int64_t cols,
                  double& top) {
  const std::int64_t rows = judgement.elements / cols;
  const std::int64_t across = std::min(cols, kMostCellsAcross);
  const std::int64_t down = std::min(rows, kMostCellsDown);
  std::vector<Cell> cells(across * down);
  std::vector<Cell> by_column(across);
  std::vector<Cell> by_row(down);
  for (std::int64_t i = 0; i < judgement.elements; ++i) {
    const std::int64_t x = i % cols * across / cols;
    const std::int64_t y = i / cols * down / rows;
    for (Cell* cell : {&cells[y * across + x], &by_column[x], &by_row[y]})
      cell->add(judgement.marks[i]);
  }

  std::string svg = label(
      kLeft, top += 28,
      concat(name, ": ", judgement.astray, " of ", judgement.elements, " elements are wrong"));
  if (judgement.astray == 0) return svg;
  const double height = std::clamp(8.0 * double(down), 32.0, kMostHeight);
  const double cell_width = kWidth / double(across);
  const double cell_height = height / double(down);
  top += kGap + kBar + kGap;
  svg += box(kLeft, top, kWidth, height, "#edf2f7") +
         box(kLeft, top - kGap - kBar, kWidth, kBar, "#f7fafc") +
         box(kLeft + kWidth + kGap, top, kBar, height, "#f7fafc");
  // One wrong element must show, among however many.
  const auto length = [](const Cell& cell) {
    return cell.wrong > 0 ? std::max(kBar * cell.share(), 2.0) : 0;
  };
  for (std::int64_t x = 0; x < across; ++x) {
    const Cell& cell = by_column[x];
    svg += box(kLeft + double(x) * cell_width, top - kGap - length(cell), cell_width, length(cell),
               cell.colour());
  }
  for (std::int64_t y = 0; y < down; ++y) {
    const double at = top + double(y) * cell_height;
    svg += box(kLeft + kWidth + kGap, at, length(by_row[y]), cell_height, by_row[y].colour());
    for (std::int64_t x = 0; x < across; ++x) {
      const Cell& cell = cells[y * across + x];
      if (cell.wrong > 0)
        svg += box(kLeft + double(x) * cell_width, at, cell_width, cell_height, cell.colour(),
                   0.3 + 0.7 * cell.share());
    }
  }
  svg += label(kLeft - kGap, top + 11, "row 0", "end") +
         label(kLeft - kGap, top + height, text_of(rows - 1), "end");
  top += height + 16;
  return svg + label(kLeft, top, "column 0") + label(kLeft + kWidth, top, text_of(cols - 1), "end");
}

}  // namespace

std::string plot_errors(const Trial& trial, const Outcome& outcome) {
  double top = 40;
  std::string body =
      label(kLeft, 20, concat(trial.op->name, ". Blue is wrong by a few ulps, and red by more.")) +
      label(kLeft, top - 4, "The bars are the share of each column and row that is wrong.");
  for (std::size_t port = 0; port < trial.outputs.size(); ++port) {
    if (trial.outputs[port].is_given())
      body += panel(trial.op->outputs[port].name, outcome.outputs[port], trial.cols_of(port), top);
  }
  const double width = kLeft + kWidth + 2 * kBar;
  return concat("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", top + 16,
                "' font-family='sans-serif' font-size='13' shape-rendering='crispEdges'>\n",
                box(0, 0, width, top + 16, "white"), body, "</svg>\n");
}

}  // namespace normfuse::cli
