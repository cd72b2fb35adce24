#include "common/metrics/line_chart.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "utf8_validity.h"

namespace reprise {
namespace {

using Point = LineChart::Point;

constexpr int kWidth = 800, kHeight = 460;
constexpr int kLeft = 90, kRight = 770, kTop = 68, kBottom = 400;

// Cut to the picture's width, and with nothing that XML reads as markup or forbids.
std::string XmlText(std::string_view text) {
  constexpr size_t kLongest = 80;
  std::string shown(text.substr(0, utf8_range::SpanStructurallyValid(text.substr(0, kLongest))));
  std::ranges::replace_if(shown, absl::ascii_iscntrl, ' ');
  if (shown.size() < text.size()) shown += "…";
  return absl::StrReplaceAll(shown, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\uFFFE", ""}, {"\uFFFF", ""}});
}

std::string TickLabel(double value) {
  for (const auto& [unit, letter] : {std::pair{1e9, "G"}, {1e6, "M"}, {1e3, "k"}}) {
    if (std::abs(value) >= unit && std::abs(value) < 1000 * unit) return absl::StrFormat("%g%s", value / unit, letter);
  }
  return absl::StrFormat("%g", value);
}

// Covers a range with ticks at round numbers, and ends on ticks.
class Axis {
 public:
  Axis(double least, double most, int start_pixel, int end_pixel) : start_pixel_(start_pixel), end_pixel_(end_pixel) {
    constexpr int kMostSteps = 8;
    const double shortest = (most - least) / kMostSteps;
    const double power = std::pow(10.0, std::floor(std::log10(shortest)));
    for (const int multiple : {10, 5, 2, 1}) {
      if (multiple * power >= shortest) step_ = multiple * power;
    }
    first_ = static_cast<int>(std::floor(least / step_));
    last_ = static_cast<int>(std::ceil(most / step_));
  }

  double Pixel(double value) const {
    return std::lerp(start_pixel_, end_pixel_, (value / step_ - first_) / (last_ - first_));
  }

  std::vector<double> Ticks() const {
    std::vector<double> ticks;
    for (int i = first_; i <= last_; ++i) ticks.push_back(i * step_);
    return ticks;
  }

 private:
  double start_pixel_, end_pixel_;
  double step_ = 1;
  int first_, last_;
};

std::pair<Axis, Axis> AxesFor(const LineChart& chart) {
  double right = 10, low = std::numeric_limits<double>::infinity(), high = -low;
  for (const LineChart::Line& line : chart.lines) {
    for (const Point& point : line.points) {
      right = std::max(right, point.x);
      low = std::min(low, point.y);
      high = std::max(high, point.y);
    }
  }
  if (low > high) low = high = 0;
  // A line too flat for its labels to differ goes in the middle.
  if (const double size = std::max(std::abs(low), std::abs(high)); high - low <= 1e-4 * size || size < 1e-30) {
    const double margin = size < 1e-30 ? 1 : size / 10;
    low -= margin;
    high += margin;
  }
  return {Axis(0, right, kLeft, kRight), Axis(low, high, kBottom, kTop)};
}

void DrawGrid(const Axis& x, const Axis& y, std::string& svg) {
  for (const double tick : x.Ticks()) {
    absl::StrAppendFormat(&svg, "<path d='M%.1f %dV%d' stroke='#ddd'/>", x.Pixel(tick), kTop, kBottom);
    absl::StrAppendFormat(&svg, "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n", x.Pixel(tick), kBottom + 20,
                          TickLabel(tick));
  }
  for (const double tick : y.Ticks()) {
    absl::StrAppendFormat(&svg, "<path d='M%d %.1fH%d' stroke='#ddd'/>", kLeft, y.Pixel(tick), kRight);
    absl::StrAppendFormat(&svg, "<text x='%d' y='%.1f' text-anchor='end'>%s</text>\n", kLeft - 8, y.Pixel(tick) + 4,
                          TickLabel(tick));
  }
  absl::StrAppendFormat(&svg, "<path d='M%d %dV%dH%d' stroke='#666' fill='none'/>\n", kLeft, kTop, kBottom, kRight);
}

std::vector<Point> ToPixels(const std::vector<Point>& points, const Axis& x, const Axis& y) {
  constexpr double kMergedPixels = 2;
  std::vector<Point> pixels;
  for (auto point = points.begin(); point != points.end();) {
    const double end = x.Pixel(point->x) + kMergedPixels;
    Point sum;
    int count = 0;
    for (; point != points.end() && x.Pixel(point->x) < end; ++point, ++count) {
      sum.x += x.Pixel(point->x);
      sum.y += y.Pixel(point->y);
    }
    pixels.push_back({sum.x / count, sum.y / count});
  }
  return pixels;
}

void DrawLine(const std::vector<Point>& pixels, std::string_view colour, std::string& svg) {
  constexpr size_t kMostDots = 60;
  absl::StrAppendFormat(&svg, "<polyline fill='none' stroke='%s' stroke-width='2' stroke-linejoin='round' points='",
                        colour);
  for (const Point& pixel : pixels) absl::StrAppendFormat(&svg, "%.1f,%.1f ", pixel.x, pixel.y);
  svg += "'/>\n";
  if (pixels.size() > kMostDots) return;
  for (const Point& pixel : pixels) {
    absl::StrAppendFormat(&svg, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", pixel.x, pixel.y, colour);
  }
}

}  // namespace

std::string ToSvg(const LineChart& chart) {
  constexpr int kLegendSpacing = 130;
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' "
      "font-family='sans-serif' font-size='13' fill='#222'>\n<rect width='%1$d' height='%2$d' fill='white'/>\n",
      kWidth, kHeight);
  absl::StrAppendFormat(&svg, "<text x='%d' y='28' font-size='16'>%s</text>\n", kLeft, XmlText(chart.title));
  absl::StrAppendFormat(&svg, "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n", (kLeft + kRight) / 2,
                        kHeight - 14, XmlText(chart.x_name));
  absl::StrAppendFormat(&svg, "<text transform='translate(20 %d) rotate(-90)' text-anchor='middle'>%s</text>\n",
                        (kTop + kBottom) / 2, XmlText(chart.y_name));
  const auto [x, y] = AxesFor(chart);
  DrawGrid(x, y, svg);
  int legend = kLeft;
  for (const LineChart::Line& line : chart.lines) {
    if (line.points.empty()) continue;
    DrawLine(ToPixels(line.points, x, y), line.colour, svg);
    absl::StrAppendFormat(&svg, "<path d='M%d 49h22' stroke='%s' stroke-width='3'/><text x='%d' y='53'>%s</text>\n",
                          legend, line.colour, legend + 28, XmlText(line.name));
    legend += kLegendSpacing;
  }
  if (legend == kLeft)
    absl::StrAppendFormat(&svg, "<text x='%d' y='53'>Nothing has been measured yet.</text>\n", kLeft);
  return svg + "</svg>\n";
}

}  // namespace reprise
