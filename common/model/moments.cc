#include "common/model/moments.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/kernels/portable/tape_view.h"

namespace reprise {
namespace {

// A feature that has hardly varied is not magnified beyond this.
constexpr double kLeastDeviation = 1e-6;

int QuantityCount(const ModelPlan& plan) {
  int count = 0;
  for (const ModelPlan::Feature& feature : plan.features) count += feature.normalized ? feature.elements : 0;
  return count;
}

}  // namespace

MomentMeter::MomentMeter(const ModelPlan& plan)
    : plan_(plan), origins_(QuantityCount(plan)), sums_(origins_.size()), squares_(origins_.size()) {}

void MomentMeter::Add(absl::Span<const std::vector<std::byte>> observations, absl::Span<const uint8_t> present,
                      absl::Span<const float> rewards) {
  for (const float reward : rewards) {
    counts_.set_reward_count(counts_.reward_count() + (reward != 0 ? 1 : 0));
    counts_.set_reward_magnitude(counts_.reward_magnitude() + std::abs(reward));
  }
  int offset = 0;
  for (const ModelPlan::Feature& feature : plan_.features) {
    if (!feature.normalized) continue;
    const auto element = static_cast<kernels::Element>(feature.type);
    kernels::WithElements(observations[feature.key].data(), element, [&](const auto* values) {
      double* origins = &origins_[offset];
      double* sums = &sums_[offset];
      double* squares = &squares_[offset];
      bool has_origin = counts_.count() > 0;
      for (size_t agent = 0; agent < present.size(); ++agent, values += feature.elements) {
        if (!present[agent]) continue;
        if (!std::exchange(has_origin, true)) std::copy_n(values, feature.elements, origins);
#pragma omp simd
        for (int i = 0; i < feature.elements; ++i) {
          const double difference = static_cast<double>(values[i]) - origins[i];
          sums[i] += difference;
          squares[i] += difference * difference;
        }
      }
    });
    offset += feature.elements;
  }
  counts_.set_count(counts_.count() + std::ranges::count(present, 1));
}

v1::Moments MomentMeter::Take() {
  v1::Moments moments = std::exchange(counts_, {});
  if (moments.count() == 0) return moments;
  for (size_t i = 0; i < sums_.size(); ++i) {
    const double sum = std::exchange(sums_[i], 0);
    const double shift = sum / static_cast<double>(moments.count());
    moments.add_means(origins_[i] + shift);
    moments.add_squared_deviations(std::max(0.0, std::exchange(squares_[i], 0) - sum * shift));
  }
  return moments;
}

absl::Status CheckMoments(const ModelPlan& plan, const v1::Moments& moments) {
  const auto is_magnitude = [](double x) { return std::isfinite(x) && x >= 0; };
  const int expected = moments.count() > 0 ? QuantityCount(plan) : 0;
  if (moments.count() >= 0 && moments.reward_count() >= 0 && is_magnitude(moments.reward_magnitude()) &&
      moments.means_size() == expected && moments.squared_deviations_size() == expected &&
      std::ranges::all_of(moments.means(), [](double x) { return std::isfinite(x); }) &&
      std::ranges::all_of(moments.squared_deviations(), is_magnitude)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the observations' moments are not finite, or do not fit the model");
}

void MergeMoments(const v1::Moments& more, v1::Moments& total) {
  total.set_reward_count(total.reward_count() + more.reward_count());
  total.set_reward_magnitude(total.reward_magnitude() + more.reward_magnitude());
  if (more.count() == 0) return;
  total.mutable_means()->resize(more.means_size(), 0);
  total.mutable_squared_deviations()->resize(more.means_size(), 0);
  const auto before = static_cast<double>(total.count());
  total.set_count(total.count() + more.count());
  const double share = static_cast<double>(more.count()) / static_cast<double>(total.count());
  for (int i = 0; i < more.means_size(); ++i) {
    const double gap = more.means(i) - total.means(i);
    total.set_means(i, total.means(i) + gap * share);
    total.set_squared_deviations(i,
                                 total.squared_deviations(i) + more.squared_deviations(i) + gap * gap * before * share);
  }
}

std::vector<float> FeatureStatistics(const ModelPlan& plan, const v1::Moments& moments) {
  if (!plan.flat) return {};
  const int64_t scales = plan.scales - plan.means;
  std::vector<float> statistics(scales, 0);
  statistics.resize(scales + plan.flat->inputs, 1);
  int quantity = 0;
  for (const ModelPlan::Feature& feature : plan.features) {
    if (!feature.normalized || moments.count() == 0) continue;
    for (int column = feature.column; column < feature.column + feature.elements; ++column, ++quantity) {
      const double mean = moments.means(quantity);
      const double deviation = std::sqrt(moments.squared_deviations(quantity) / static_cast<double>(moments.count()));
      statistics[column] = static_cast<float>(mean);
      statistics[plan.mean_remainders - plan.means + column] = static_cast<float>(mean - statistics[column]);
      statistics[scales + column] = static_cast<float>(1 / std::max(deviation, kLeastDeviation));
    }
  }
  return statistics;
}

float RewardScale(const v1::Moments& moments) {
  constexpr double kGreatestScale = 1e30;
  if (moments.reward_magnitude() == 0) return 1;
  return static_cast<float>(
      std::min(static_cast<double>(moments.reward_count()) / moments.reward_magnitude(), kGreatestScale));
}

}  // namespace reprise
