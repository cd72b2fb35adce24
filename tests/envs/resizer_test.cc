#include "actor/envs/resizer.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace reprise {
namespace {

int Offset(const PixelShape& shape, int y, int x, int channel) {
  return shape.channels_first ? (channel * shape.height + y) * shape.width + x
                              : (y * shape.width + x) * shape.channels + channel;
}

// How much of output `i` lies in input `j`.
double Share(int i, int j, int from, int to) {
  const double scale = static_cast<double>(from) / to;
  return std::max(0.0, std::min(j + 1.0, (i + 1) * scale) - std::max<double>(j, i * scale)) / scale;
}

double AreaMean(const std::vector<uint8_t>& in, const PixelShape& from, const PixelShape& to, int y, int x,
                int channel) {
  double mean = 0;
  for (int row = 0; row < from.height; ++row) {
    const double share = Share(y, row, from.height, to.height);
    for (int column = 0; share > 0 && column < from.width; ++column) {
      mean += share * Share(x, column, from.width, to.width) * in[Offset(from, row, column, channel)];
    }
  }
  return mean;
}

TEST(Resizer, MatchesAreaMeansForAnyShapes) {
  std::mt19937 random(1);
  const auto size = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 200; ++trial) {
    const PixelShape from = {size(40), size(40), size(4), size(2) == 1};
    const bool grey = from.channels == 3 && trial % 2 == 0;
    const PixelShape to = {size(20), size(20), grey ? 1 : from.channels, from.channels_first};
    std::vector<uint8_t> in(from.bytes(), 255);
    if (trial % 5 != 0) std::ranges::generate(in, std::ref(random));
    std::vector<uint8_t> out(to.bytes());
    Resizer(from, to).Apply(in.data(), out.data());
    for (int i = 0; i < out.size(); ++i) {
      const int channel = i % to.channels;
      const int x = i / to.channels % to.width;
      const int y = i / to.channels / to.width;
      const auto mean = [&](int of) { return AreaMean(in, from, to, y, x, of); };
      const double expected = grey ? 0.299 * mean(0) + 0.587 * mean(1) + 0.114 * mean(2) : mean(channel);
      ASSERT_NEAR(out[Offset(to, y, x, channel)], expected, 0.65) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace reprise
