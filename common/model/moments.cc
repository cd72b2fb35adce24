#include "common/model/moments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "common/kernels/portable/tape_view.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// A feature that has hardly varied is not magnified beyond this.
constexpr double kLeastDeviation = 1e-6;

// Where a normalised key is in v1::Moments.
struct Place {
  v1::DataType type;
  int quantities;
  int count = 0;
  int first_quantity = 0;
};

std::map<int, Place> NormalizedKeys(const ModelPlan& plan) {
  std::map<int, Place> places;
  for (const EncoderPlan* encoders : plan.Encoders()) {
    for (const EncoderPart& part : encoders->parts) {
      for (const Reading& reading : part.readings) {
        const v1::TensorSpec& tensor = reading.source.spec.tensor();
        if (!reading.normalized) continue;
        places.try_emplace(reading.source.key, Place{tensor.data_type(), static_cast<int>(ElementCount(tensor))});
      }
    }
  }
  int count = 0;
  int quantity = 0;
  for (auto& [key, place] : places) {
    place.count = count++;
    place.first_quantity = std::exchange(quantity, quantity + place.quantities);
  }
  return places;
}

bool SawAnything(const v1::Moments& moments) {
  return std::ranges::any_of(moments.counts(), [](int64_t count) { return count > 0; });
}

struct Scale {
  double mean = 0;
  double factor = 1;
};

// For each of the key's elements. All cells of a channel share one, so that a pattern looks the same wherever it is.
std::vector<Scale> ScalesOf(const Axes& axes, const Place& place, const v1::Moments& moments) {
  std::vector<Scale> scales(place.quantities);
  if (moments.counts().empty() || moments.counts(place.count) == 0) return scales;
  const auto count = static_cast<double>(moments.counts(place.count));
  const double* means = moments.means().data() + place.first_quantity;
  const double* squares = moments.squared_deviations().data() + place.first_quantity;
  for (int value = 0; value < axes.depth(); ++value) {
    const double origin = means[axes.Element(0, value)];
    double shift = 0;
    for (int cell = 0; cell < axes.cells(); ++cell) shift += means[axes.Element(cell, value)] - origin;
    const double mean = origin + shift / axes.cells();
    double variance = 0;
    for (int cell = 0; cell < axes.cells(); ++cell) {
      const int element = axes.Element(cell, value);
      variance += squares[element] / count + (means[element] - mean) * (means[element] - mean);
    }
    const Scale scale{.mean = mean, .factor = 1 / std::max(std::sqrt(variance / axes.cells()), kLeastDeviation)};
    for (int cell = 0; cell < axes.cells(); ++cell) scales[axes.Element(cell, value)] = scale;
  }
  return scales;
}

Statistics StatisticsOf(const EncoderPart& part, const std::map<int, Place>& places, const v1::Moments& moments) {
  const FeatureRow& row = part.features;
  std::vector<float> values(row.scales - row.means, 0);
  values.resize(values.size() + row.size, 1);
  const auto set = [&](int64_t feature, const Scale& scale) {
    values[feature] = static_cast<float>(scale.mean);
    values[row.mean_remainders - row.means + feature] = static_cast<float>(scale.mean - values[feature]);
    values[row.scales - row.means + feature] = static_cast<float>(scale.factor);
  };
  for (const Reading& reading : part.readings) {
    if (!reading.normalized) continue;
    const std::vector<Scale> scales = ScalesOf(reading.axes, places.at(reading.source.key), moments);
    const int64_t features = row.elements.empty() ? reading.elements() : row.size;
    for (int64_t i = 0; i < features; ++i) {
      const int64_t element = row.elements.empty() ? i % std::ssize(scales) : row.elements[i];
      if (element != FeatureRow::kPadding) set(reading.first_feature + i, scales[element]);
    }
  }
  return {.offset = row.means, .values = std::move(values)};
}

}  // namespace

MomentMeter::MomentMeter(const ModelPlan& plan) : agents_(plan.spec.agent_count()) {
  std::vector<std::vector<uint8_t>> seen_by(plan.spec.observations_size(), std::vector<uint8_t>(agents_));
  for (int agent = 0; agent < agents_; ++agent) {
    for (const int key : KeysOf(plan.spec, agent)) seen_by[key][agent] = 1;
  }
  seen_by.emplace_back();
  for (const auto& [key, place] : NormalizedKeys(plan)) {
    const std::vector<double> zeros(place.quantities);
    keys_.push_back(
        {.index = key, .type = place.type, .seen_by = seen_by[key], .origins = zeros, .sums = zeros, .squares = zeros});
  }
}

template <typename Value>
void MomentMeter::Key::Add(const Value* values) {
  const size_t size = origins.size();
  if (count++ == 0) std::copy_n(values, size, origins.begin());
  const double* origin = origins.data();
  double* sum = sums.data();
  double* square = squares.data();
#pragma omp simd
  for (size_t i = 0; i < size; ++i) {
    const double difference = static_cast<double>(values[i]) - origin[i];
    sum[i] += difference;
    square[i] += difference * difference;
  }
}

void MomentMeter::Add(absl::Span<const std::vector<std::byte>> observations, absl::Span<const uint8_t> counted,
                      absl::Span<const float> rewards) {
  for (const float reward : rewards) {
    rewards_.set_reward_count(rewards_.reward_count() + (reward != 0 ? 1 : 0));
    rewards_.set_reward_magnitude(rewards_.reward_magnitude() + std::abs(reward));
  }
  for (Key& key : keys_) {
    const size_t size = key.origins.size();
    const auto add_copies = [&](const auto* values) {
      for (size_t first = 0; first < counted.size(); first += agents_) {
        const absl::Span<const uint8_t> copy = counted.subspan(first, agents_);
        if (key.seen_by.empty()) {
          if (std::ranges::count(copy, 0) < agents_) key.Add(values);
          values += size;
          continue;
        }
        for (int agent = 0; agent < agents_; ++agent, values += size) {
          if (copy[agent] && key.seen_by[agent]) key.Add(values);
        }
      }
    };
    kernels::WithElements(observations[key.index].data(), static_cast<kernels::Element>(key.type), add_copies);
  }
}

v1::Moments MomentMeter::Take() {
  v1::Moments moments = std::exchange(rewards_, {});
  if (std::ranges::all_of(keys_, [](const Key& key) { return key.count == 0; })) return moments;
  for (Key& key : keys_) {
    const int64_t count = std::exchange(key.count, 0);
    moments.add_counts(count);
    for (size_t i = 0; i < key.sums.size(); ++i) {
      const double sum = std::exchange(key.sums[i], 0);
      const double shift = count == 0 ? 0 : sum / static_cast<double>(count);
      moments.add_means(std::exchange(key.origins[i], 0) + shift);
      moments.add_squared_deviations(std::max(0.0, std::exchange(key.squares[i], 0) - sum * shift));
    }
  }
  return moments;
}

int NormalizedKeyCount(const ModelPlan& plan) { return static_cast<int>(NormalizedKeys(plan).size()); }

absl::Status CheckMoments(const ModelPlan& plan, const v1::Moments& moments) {
  const auto is_magnitude = [](double x) { return std::isfinite(x) && x >= 0; };
  const std::map<int, Place> places = NormalizedKeys(plan);
  int quantities = 0;
  if (SawAnything(moments)) {
    for (const auto& [key, place] : places) quantities += place.quantities;
  }
  if ((moments.counts().empty() || moments.counts_size() == std::ssize(places)) &&
      std::ranges::all_of(moments.counts(), [](int64_t count) { return count >= 0; }) && moments.reward_count() >= 0 &&
      is_magnitude(moments.reward_magnitude()) && moments.means_size() == quantities &&
      moments.squared_deviations_size() == quantities &&
      std::ranges::all_of(moments.means(), [](double x) { return std::isfinite(x); }) &&
      std::ranges::all_of(moments.squared_deviations(), is_magnitude)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("the observations' moments are not finite, or do not fit the model");
}

void MergeMoments(const ModelPlan& plan, const v1::Moments& more, v1::Moments& total) {
  total.set_reward_count(total.reward_count() + more.reward_count());
  total.set_reward_magnitude(total.reward_magnitude() + more.reward_magnitude());
  if (!SawAnything(more)) return;
  total.mutable_counts()->resize(more.counts_size(), 0);
  total.mutable_means()->resize(more.means_size(), 0);
  total.mutable_squared_deviations()->resize(more.means_size(), 0);
  for (const auto& [key, place] : NormalizedKeys(plan)) {
    const int64_t before = total.counts(place.count);
    const int64_t added = more.counts(place.count);
    if (added == 0) continue;
    total.set_counts(place.count, before + added);
    const double share = static_cast<double>(added) / static_cast<double>(before + added);
    for (int i = place.first_quantity; i < place.first_quantity + place.quantities; ++i) {
      const double gap = more.means(i) - total.means(i);
      total.set_means(i, total.means(i) + gap * share);
      total.set_squared_deviations(i, total.squared_deviations(i) + more.squared_deviations(i) +
                                          gap * gap * static_cast<double>(before) * share);
    }
  }
}

v1::Moments AsPrior(const ModelPlan& plan, v1::Moments moments) {
  constexpr int64_t kPriorCount = 10'000;
  moments.clear_reward_count();
  moments.clear_reward_magnitude();
  if (!SawAnything(moments)) return moments;
  for (const auto& [key, place] : NormalizedKeys(plan)) {
    const int64_t count = moments.counts(place.count);
    if (count <= kPriorCount) continue;
    moments.set_counts(place.count, kPriorCount);
    for (int i = place.first_quantity; i < place.first_quantity + place.quantities; ++i) {
      moments.set_squared_deviations(i, moments.squared_deviations(i) * (kPriorCount / static_cast<double>(count)));
    }
  }
  return moments;
}

std::vector<Statistics> FeatureStatistics(const ModelPlan& plan, const v1::Moments& moments) {
  const std::map<int, Place> places = NormalizedKeys(plan);
  std::vector<Statistics> statistics;
  for (const EncoderPlan* encoders : plan.Encoders()) {
    for (const EncoderPart& part : encoders->parts) {
      if (std::ranges::any_of(part.readings, &Reading::normalized)) {
        statistics.push_back(StatisticsOf(part, places, moments));
      }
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
