#ifndef COMMON_METRICS_LINE_CHART_H_
#define COMMON_METRICS_LINE_CHART_H_

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

struct LineChart {
  struct Point {
    double x = 0;
    double y = 0;
  };
  struct Line {
    std::string_view name;
    std::string_view colour;
    // In order of x, which is not negative.
    std::vector<Point> points;
  };

  std::string_view title;
  std::string_view x_name;
  std::string_view y_name;
  std::vector<Line> lines;
};

// Points that lie within two pixels along x are drawn as their mean, which bounds the size. Names may be any bytes.
std::string ToSvg(const LineChart& chart);

}  // namespace reprise

#endif  // COMMON_METRICS_LINE_CHART_H_
