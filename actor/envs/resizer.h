#ifndef ACTOR_ENVS_RESIZER_H_
#define ACTOR_ENVS_RESIZER_H_

#include <cstdint>
#include <vector>

namespace reprise {

struct PixelShape {
  int64_t bytes() const { return int64_t{height} * width * channels; }

  int height = 0;
  int width = 0;
  int channels = 1;
  bool channels_first = false;
};

// Makes each pixel the mean of the area that it covers. From three channels to one, it also takes the luma of red,
// green and blue (ITU-R BT.601). Otherwise the shapes must agree on their channels. Not thread-safe.
class Resizer {
 public:
  Resizer(const PixelShape& from, const PixelShape& to);

  const PixelShape& from() const { return from_; }
  const PixelShape& to() const { return to_; }
  void Apply(const uint8_t* in, uint8_t* out);

 private:
  // Along one axis, output i is the sum of `taps` inputs from first[i] on, with weights in 65,535ths.
  struct Filter {
    Filter(int from, int to);

    int taps;
    std::vector<int> first;
    std::vector<uint16_t> weights;  // [to, taps]
  };

  void BlendRows(const uint8_t* plane, int64_t length, int y, uint16_t* out) const;
  void BlendColumns(const uint16_t* in, int64_t stride, uint8_t* out) const;

  PixelShape from_;
  PixelShape to_;
  Filter rows_;
  Filter columns_;
  // One output row at the input's width, in 256ths of a level.
  std::vector<uint16_t> row_;
  std::vector<uint16_t> grey_row_;
};

}  // namespace reprise

#endif  // ACTOR_ENVS_RESIZER_H_
