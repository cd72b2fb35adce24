// What a network's scores say about actions. Actors and the losses both use these, so they cannot disagree.
#ifndef COMMON_KERNELS_PORTABLE_DISTRIBUTIONS_H_
#define COMMON_KERNELS_PORTABLE_DISTRIBUTIONS_H_

#include <bit>
#include <cmath>
#include <cstdint>

#include "common/kernels/portable/lanes.h"

namespace reprise::kernels {

// e^x for x <= 0, to two units in the last place, and 0 below -87. Unlike expf, loops over it are vectorised.
REPRISE_PORTABLE float ExpOfNegative(float x) {
  constexpr float kLowest = -87;
  constexpr float kRounder = 12582912;  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  const float within = x < kLowest ? kLowest : x;
  const float shifted = within * 1.44269504F + kRounder;
  const float power = shifted - kRounder;
  const float r = within - power * 0.693359375F + power * 2.12194440e-4F;
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
  const auto scale = std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
  return x < kLowest ? 0 : series * scale;
}

// The legal value with the highest score. An empty mask, which only an episode's last row can have, allows them all.
REPRISE_PORTABLE int BestLegal(const float* scores, const uint8_t* legal, int count) {
  int best = 0;
  bool best_is_legal = legal[0] != 0;
  float best_score = scores[0];
  for (int i = 1; i < count; ++i) {
    const bool is_legal = legal[i] != 0;
    const bool better = is_legal == best_is_legal ? scores[i] > best_score : is_legal;
    best = better ? i : best;
    best_score = better ? scores[i] : best_score;
    best_is_legal |= is_legal;
  }
  return best;
}

// A distribution over the legal values of one choice, of which there must be some.
class Softmax {
 public:
  REPRISE_PORTABLE Softmax(const float* logits, const uint8_t* legal, int count)
      : logits_(logits), legal_(legal), count_(count), highest_(logits[BestLegal(logits, legal, count)]) {
    float sum = 0;
    REPRISE_SUMMING_LOOP
    for (int i = 0; i < count; ++i) sum += ExpOfNegative(Gap(i));
    log_sum_ = logf(sum);
    scale_ = 1 / sum;
  }

  REPRISE_PORTABLE float Probability(int value) const { return ExpOfNegative(Gap(value)) * scale_; }
  // Finite even where the probability is 0.
  REPRISE_PORTABLE float LogProbability(int value) const { return Gap(value) - log_sum_; }

  REPRISE_PORTABLE float Entropy() const {
    float sum = 0;
    REPRISE_SUMMING_LOOP
    for (int i = 0; i < count_; ++i) sum -= Probability(i) * LogProbability(i);
    return sum;
  }

 private:
  // Below the highest legal logit.
  REPRISE_PORTABLE float Gap(int value) const {
    constexpr float kImpossible = -1000;
    const float gap = logits_[value] - highest_;
    return ((legal_[value] == 0) | (gap < kImpossible)) ? kImpossible : gap;
  }

  const float* logits_;
  const uint8_t* legal_;
  int count_;
  float highest_;
  float log_sum_;
  float scale_;
};

// One quantity's distribution, from its two scores.
struct Gaussian {
  // A score of 0 is a deviation of 0.6, which leaves nine draws of ten within the bounds.
  static constexpr float kOffset = -0.5F;
  static constexpr float kLeast = -5;
  static constexpr float kMost = 1;
  static constexpr float kLogRootTwoPi = 0.918938533F;

  REPRISE_PORTABLE Gaussian(float mean, float spread)
      : mean(mean),
        wanted(spread + kOffset),
        log_deviation(wanted < kLeast ? kLeast : (wanted > kMost ? kMost : wanted)),
        deviation(expf(log_deviation)) {}

  REPRISE_PORTABLE float Standardized(float value) const { return (value - mean) / deviation; }
  REPRISE_PORTABLE float LogDensity(float value) const {
    return -0.5F * Standardized(value) * Standardized(value) - log_deviation - kLogRootTwoPi;
  }
  REPRISE_PORTABLE float Entropy() const { return log_deviation + 0.5F + kLogRootTwoPi; }
  // From log_deviation's gradient to the score's. Beyond a limit only one that leads back passes, or it would stick.
  REPRISE_PORTABLE float SpreadGradient(float gradient) const {
    return (wanted - log_deviation) * gradient < 0 ? 0 : gradient;
  }

  float mean;
  float wanted;
  float log_deviation;
  float deviation;
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_DISTRIBUTIONS_H_
