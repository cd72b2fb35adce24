#include "common/model/select_action.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/kernels/portable/distributions.h"
#include "common/spec/agents.h"

namespace reprise {
namespace {

// In [0, 1).
double Uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

bool HasNan(const float* scores, int count) {
  return std::any_of(scores, scores + count, [](float score) { return std::isnan(score); });
}

}  // namespace

bool ActionSelector::Best(const float* scores, const uint8_t* legal, double epsilon, std::mt19937_64& random,
                          int32_t* words) const {
  if (HasNan(scores, IsBox(spec_) ? spec_.lows_size() : MaskWidth(spec_))) return false;
  if (Uniform(random) < epsilon) {
    Any(legal, random, words);
    return true;
  }
  for (int i = 0; i < spec_.lows_size(); ++i) words[i] = std::bit_cast<int32_t>(scores[i]);
  for (const int32_t count : spec_.choices()) {
    *words++ = kernels::BestLegal(scores, legal, count);
    scores += count;
    legal += count;
  }
  return true;
}

std::optional<float> ActionSelector::Sample(const float* scores, const uint8_t* legal, std::mt19937_64& random,
                                            int32_t* words) const {
  const int quantities = spec_.lows_size();
  if (HasNan(scores, quantities > 0 ? 2 * quantities : MaskWidth(spec_))) return std::nullopt;
  float log_probability = 0;
  std::normal_distribution<float> noise;
  for (int i = 0; i < quantities; ++i) {
    const kernels::Gaussian gaussian(scores[i], scores[quantities + i]);
    const float value = gaussian.mean + gaussian.deviation * noise(random);
    words[i] = std::bit_cast<int32_t>(value);
    log_probability += gaussian.LogDensity(value);
  }
  for (const int32_t count : spec_.choices()) {
    const kernels::Softmax softmax(scores, legal, count);
    double left = Uniform(random);
    int32_t chosen = 0;
    // Where rounding leaves some over, it goes to the last value that is possible.
    for (int32_t value = 0; value < count && left >= 0; ++value) {
      const float probability = softmax.Probability(value);
      chosen = probability > 0 ? value : chosen;
      left -= probability;
    }
    *words++ = chosen;
    log_probability += softmax.LogProbability(chosen);
    scores += count;
    legal += count;
  }
  if (std::isnan(log_probability)) return std::nullopt;
  return log_probability;
}

void ActionSelector::Any(const uint8_t* legal, std::mt19937_64& random, int32_t* words) const {
  for (int i = 0; i < spec_.lows_size(); ++i)
    words[i] = std::bit_cast<int32_t>(static_cast<float>(2 * Uniform(random) - 1));
  for (const int32_t count : spec_.choices()) {
    int32_t skipped = std::uniform_int_distribution<int32_t>(0, std::reduce(legal, legal + count, 0) - 1)(random);
    int32_t value = 0;
    while (!legal[value] || skipped-- > 0) ++value;
    *words++ = value;
    legal += count;
  }
}

void ActionSelector::Convert(const int32_t* words, int32_t* out) const {
  std::copy_n(words, spec_.choices_size(), out);
  // Bounds as wide as this stand for none, and must not magnify a random policy's actions.
  constexpr double kWidestRange = 1e9;
  constexpr double kLargest = std::numeric_limits<float>::max();
  for (int i = 0; i < spec_.lows_size(); ++i) {
    const double low = std::max<double>(spec_.lows(i), -kLargest);
    const double high = std::min<double>(spec_.highs(i), kLargest);
    const double word = std::bit_cast<float>(words[i]);
    const double value = high - low < kWidestRange ? std::lerp(low, high, std::clamp((word + 1) / 2, 0.0, 1.0))
                                                   : std::clamp(0.0, low, high) + word;
    out[i] = std::bit_cast<int32_t>(static_cast<float>(std::clamp(value, low, high)));
  }
}

double LadderEpsilon(double base, double exponent, int64_t rung, int64_t rungs) {
  const double height = rungs == 1 ? 0.5 : static_cast<double>(rung) / static_cast<double>(rungs - 1);
  return std::pow(base, 1 + exponent * height);
}

double ScheduledEpsilon(const v1::ActorConfig& config, int64_t env_steps) {
  if (config.epsilon_schedule() == v1::EPSILON_SCHEDULE_CONSTANT) return config.epsilon();
  const auto steps = static_cast<double>(env_steps - config.epsilon_delay_steps());
  if (steps <= 0) return config.epsilon_start();
  if (steps >= config.epsilon_steps()) return config.epsilon_end();
  const double progress = steps / config.epsilon_steps();
  if (config.epsilon_schedule() == v1::EPSILON_SCHEDULE_LINEAR) {
    return std::lerp(config.epsilon_start(), config.epsilon_end(), progress);
  }
  return config.epsilon_start() * std::pow(config.epsilon_end() / config.epsilon_start(), progress);
}

}  // namespace reprise
