// The second half of a PPO update (Schulman et al., 2017): the gradients of one minibatch's loss,
//
//   -min(ratio A, clip(ratio) A) - entropy_weight * entropy + value_weight * (critic's output - scaled return)²
//
// summed over the rows in the loss, and divided by the number of rows that could have been in it.
#ifndef COMMON_KERNELS_PORTABLE_PPO_LOSS_H_
#define COMMON_KERNELS_PORTABLE_PPO_LOSS_H_

#include <bit>
#include <cmath>
#include <cstdint>

#include "common/kernels/portable/advantages.h"
#include "common/kernels/portable/distributions.h"

namespace reprise::kernels {

// Sums over one sequence's rows that are in the loss.
struct PolicyFigures {
  float rows;
  float entropy;
  // Of (ratio - 1) - log(ratio), which estimates the divergence from the policy that played.
  float divergence;
  float clipped_rows;
};

struct PolicyLoss {
  TapeView tape;
  ActionSpace space;
  Owners owners;
  int network;
  Units units;
  const uint8_t* in_loss;
  const float* advantages;
  // Their spread, or null to take them as they are.
  const RolloutFigures* pooled;
  const float* played_log_probabilities;
  const float* scores;  // [steps, sequences, outputs]
  float clip;
  float entropy_weight;
  float row_weight;
  Matrix gradient;
  PolicyFigures* figures;  // [sequences]

  int64_t rows() const { return tape.sequences(); }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t sequence, Lanes lanes) const {
    constexpr float kLargestLogRatio = 20;
    const float mean = pooled == nullptr ? 0 : pooled->advantages.mean;
    const float scale =
        pooled == nullptr ? 1 : 1 / (sqrtf(pooled->advantages.squares / fmaxf(pooled->rows, 1)) + 1e-8F);
    PolicyFigures sums{};
    WithData(gradient, [&](auto* data) {
      for (int step = lanes.index; step < tape.steps; step += Lanes::kCount) {
        const int64_t at = tape.At(step, static_cast<int>(sequence));
        const int64_t row = (int64_t{step} * tape.sequences() + sequence) * space.outputs;
        if (!tape.Acts(at) || owners.At(at) != network || !in_loss[units.Of(at)]) {
          for (int i = 0; i < space.outputs; ++i) Store(0.0F, data + row + i);
          continue;
        }
        // From the whole action's log-probability to its gradient.
        const auto slope = [&](float log_probability) {
          const float moved = log_probability - played_log_probabilities[at];
          const float log_ratio = moved > kLargestLogRatio ? kLargestLogRatio : moved;
          const float ratio = expf(log_ratio);
          const float advantage = (advantages[units.Of(at)] - mean) * scale;
          const bool is_clipped = advantage > 0 ? ratio > 1 + clip : ratio < 1 - clip;
          sums.rows += 1;
          sums.divergence += ratio - 1 - log_ratio;
          sums.clipped_rows += is_clipped ? 1 : 0;
          return is_clipped ? 0 : -row_weight * ratio * advantage;
        };
        sums.entropy += space.choices == nullptr ? Quantities(at, scores + row, slope, data + row)
                                                 : Choices(at, scores + row, slope, data + row);
      }
    });
    sums = {lanes.Sum(sums.rows), lanes.Sum(sums.entropy), lanes.Sum(sums.divergence), lanes.Sum(sums.clipped_rows)};
    if (lanes.index == 0) figures[sequence] = sums;
  }

  // Both write one row's gradient, and return its entropy.
  template <typename Slope, typename Value>
  REPRISE_PORTABLE float Choices(int64_t at, const float* logits, Slope slope, Value* out) const {
    const uint8_t* legal = tape.legal + at * tape.mask_width;
    // The first choice is mostly the only one, so it is worked out once.
    const Softmax first(logits, legal, space.choices[0]);
    const auto each_choice = [&](auto visit) {
      for (int choice = 0, offset = 0; choice < space.words; offset += space.choices[choice++]) {
        const int count = space.choices[choice];
        visit(choice == 0 ? first : Softmax(logits + offset, legal + offset, count), offset, count,
              tape.Choice(at, choice, count));
      }
    };
    float log_probability = 0;
    each_choice(
        [&](const Softmax& softmax, int, int, int chosen) { log_probability += softmax.LogProbability(chosen); });
    const float pull = slope(log_probability);
    const float spread = row_weight * entropy_weight;
    float total = 0;
    each_choice([&](const Softmax& softmax, int offset, int count, int chosen) {
      const float entropy = softmax.Entropy();
      total += entropy;
      REPRISE_INDEPENDENT_LOOP
      for (int i = 0; i < count; ++i) {
        const float p = softmax.Probability(i);
        Store((i == chosen ? pull : 0) + p * (spread * (softmax.LogProbability(i) + entropy) - pull), out + offset + i);
      }
    });
    return total;
  }

  template <typename Slope, typename Value>
  REPRISE_PORTABLE float Quantities(int64_t at, const float* outputs, Slope slope, Value* out) const {
    const int count = space.words;
    const auto played = [&](int i) { return std::bit_cast<float>(tape.action[at * tape.action_words + i]); };
    float log_probability = 0;
    for (int i = 0; i < count; ++i) log_probability += Gaussian(outputs[i], outputs[count + i]).LogDensity(played(i));
    const float pull = slope(log_probability);
    float entropy = 0;
    for (int i = 0; i < count; ++i) {
      const Gaussian gaussian(outputs[i], outputs[count + i]);
      const float z = gaussian.Standardized(played(i));
      Store(pull * z / gaussian.deviation, out + i);
      Store(gaussian.SpreadGradient(pull * (z * z - 1) - row_weight * entropy_weight), out + count + i);
      entropy += gaussian.Entropy();
    }
    return entropy;
  }
};

// For one head that adds to the critic's output, with a factor that is part of `weight`.
struct CriticLoss {
  // The head's rows. A central network's each stand for a whole row of the tape.
  TapeView tape;
  bool is_central;
  Owners owners;
  int network;
  Units units;
  const uint8_t* in_loss;
  const float* outputs;
  const float* returns;
  const ReturnScale* scale;
  float weight;
  Matrix gradient;

  int64_t rows() const { return tape.steps; }

  template <typename Lanes>
  REPRISE_PORTABLE void operator()(int64_t step, Lanes lanes) const {
    WithData(gradient, [&](auto* data) {
      for (int sequence = lanes.index; sequence < tape.sequences(); sequence += Lanes::kCount) {
        const int64_t at = tape.At(static_cast<int>(step), sequence);
        const int64_t unit = is_central ? at * units.members : units.Of(at);
        const bool counts = in_loss[unit] && (is_central || (tape.Bootstraps(at) && owners.At(at) == network));
        Store(counts ? 2 * weight * (outputs[unit] - scale->Output(returns[unit])) : 0,
              data + step * tape.sequences() + sequence);
      }
    });
  }
};

}  // namespace reprise::kernels

#endif  // COMMON_KERNELS_PORTABLE_PPO_LOSS_H_
