// From the values of a row's agents to their team's, which lies at the row's first slot.
#ifndef COMMON_KERNELS_PORTABLE_MIXING_H_
#define COMMON_KERNELS_PORTABLE_MIXING_H_

#include <cmath>
#include <cstdint>

#include "common/kernels/portable/distributions.h"
#include "common/kernels/portable/tape_view.h"

namespace reprise::kernels {

// The agents' values that count. Those of the others are 0, and get no gradient.
struct MemberValues {
  TapeView tape;
  // Which of its rows, as a central network sees them.
  TapeView central;
  const float* values;
  // Whether agents count while they act, or while they bootstrap.
  bool acting;

  REPRISE_PORTABLE int64_t rows() const { return central.size(); }
  REPRISE_PORTABLE int64_t At(int row) const { return central.At(row) * tape.agents; }
  REPRISE_PORTABLE float operator[](int64_t at) const {
    return (acting ? tape.Acts(at) : tape.Bootstraps(at)) ? values[at] : 0;
  }
};

// team = factor * the sum of the members, plus a central network's output if there is one. With a factor of 1 and none,
// it is VDN (Sunehag et al., 2018).
struct SumMembers {
  MemberValues members;
  float factor;
  const float* central;
  float* team;

  int64_t rows() const { return members.rows(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = members.At(static_cast<int>(row));
    float sum = 0;
    for (int agent = lanes.index; agent < members.tape.agents; agent += Lanes::kCount) sum += members[at + agent];
    sum = lanes.Sum(sum);
    if (lanes.index == 0) team[at] = factor * sum + (central == nullptr ? 0 : central[row]);
  }
};

// Where each of the mixer's weights lies in a row of the hypernetwork's output.
struct MixerWeights {
  const float* data;  // [rows, w1 [agents, width], b1 [width], w2 [width], b2]
  int agents;
  int width;

  REPRISE_PORTABLE int b1() const { return agents * width; }
  REPRISE_PORTABLE int w2() const { return b1() + width; }
  REPRISE_PORTABLE int b2() const { return w2() + width; }
  REPRISE_PORTABLE int64_t Row(int64_t row) const { return row * (b2() + 1); }
};

REPRISE_PORTABLE float EluSlope(float x) { return ExpOfNegative(x > 0 ? 0 : x); }
REPRISE_PORTABLE float Elu(float x) { return (x > 0 ? x : 0) + (EluSlope(x) - 1); }

// QMIX (Rashid et al., 2018): team = |w2| . elu(members |w1| + b1) + b2.
struct Mix {
  MemberValues members;
  MixerWeights weights;
  float* hidden;  // [rows, width], before the ELU.
  float* team;

  int64_t rows() const { return members.rows(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = members.At(static_cast<int>(row));
    const int width = weights.width;
    const float* __restrict__ w = weights.data + weights.Row(row);
    float* __restrict__ h = hidden + row * width;
    const float* b1 = w + weights.b1();
    REPRISE_INDEPENDENT_LOOP
    for (int i = lanes.index; i < width; i += Lanes::kCount) h[i] = b1[i];
    for (int agent = 0; agent < weights.agents; ++agent) {
      const float q = members[at + agent];
      const float* w1 = w + int64_t{agent} * width;
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < width; i += Lanes::kCount) h[i] += q * fabsf(w1[i]);
    }
    const float* w2 = w + weights.w2();
    float sum = 0;
    REPRISE_SUMMING_LOOP
    for (int i = lanes.index; i < width; i += Lanes::kCount) sum += fabsf(w2[i]) * Elu(h[i]);
    sum = lanes.Sum(sum);
    if (lanes.index == 0) team[at] = sum + w[weights.b2()];
  }
};

// Follows a Mix of the same members, weights and `hidden`, which it overwrites.
struct MixGradient {
  MemberValues members;
  MixerWeights weights;
  float* hidden;
  const float* team_gradient;
  float* member_gradient;
  Matrix weight_gradient;

  int64_t rows() const { return members.rows(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t row, Lanes lanes) const {
    const int64_t at = members.At(static_cast<int>(row));
    const int width = weights.width;
    const float gradient = team_gradient[at];
    const float* __restrict__ w = weights.data + weights.Row(row);
    float* __restrict__ h = hidden + row * width;
    WithData(weight_gradient, [&]<typename Value>(Value* data) {
      Value* __restrict__ dw = data + weights.Row(row);
      const float* w2 = w + weights.w2();
      Value* dw2 = dw + weights.w2();
      Value* db1 = dw + weights.b1();
      REPRISE_INDEPENDENT_LOOP
      for (int i = lanes.index; i < width; i += Lanes::kCount) {
        Store(gradient * Elu(h[i]) * copysignf(1, w2[i]), dw2 + i);
        h[i] = gradient * fabsf(w2[i]) * EluSlope(h[i]);
        Store(h[i], db1 + i);
      }
      if (lanes.index == 0) Store(gradient, dw + weights.b2());
      for (int agent = 0; agent < weights.agents; ++agent) {
        const float q = members[at + agent];
        const float* w1 = w + int64_t{agent} * width;
        Value* dw1 = dw + int64_t{agent} * width;
        float sum = 0;
        REPRISE_SUMMING_LOOP
        for (int i = lanes.index; i < width; i += Lanes::kCount) {
          Store(h[i] * q * copysignf(1, w1[i]), dw1 + i);
          sum += h[i] * fabsf(w1[i]);
        }
        sum = lanes.Sum(sum);
        if (lanes.index == 0) member_gradient[at + agent] = sum;
      }
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_MIXING_H_
