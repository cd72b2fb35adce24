#include "common/model/moments.h"

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "common/spec/spec.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace reprise {
namespace {

// Keys: a flag, a category, an image, and two quantities.
ModelPlan MixedPlan(bool normalize = true) {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(1);
  spec.set_action_count(2);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("a", v1::DATA_TYPE_BOOL);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("b", v1::DATA_TYPE_INT32);
  spec.mutable_observations(1)->add_categories(3);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("c", v1::DATA_TYPE_UINT8, {40, 40});
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("d", v1::DATA_TYPE_FLOAT64, {2});
  v1::ModelConfig config;
  config.set_normalize_observations(normalize);
  return ModelPlan::Create(config, spec).value();
}
constexpr int kFirstQuantity = 4;

std::vector<std::vector<std::byte>> Observations(const std::vector<double>& quantities) {
  std::vector<std::vector<std::byte>> observations(4);
  observations[3].resize(quantities.size() * sizeof(double));
  std::memcpy(observations[3].data(), quantities.data(), observations[3].size());
  return observations;
}

TEST(Moments, HoweverSplitTheyEqualTwoPasses) {
  const ModelPlan plan = MixedPlan();
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937_64 random(seed);
    std::normal_distribution<double> normal(1e9, 2);
    MomentMeter meter(plan);
    v1::Moments total;
    std::vector<double> seen;
    for (int step = 0; step < 100; ++step) {
      const std::vector<double> values = {normal(random), 0, normal(random), 0};
      const std::vector<uint8_t> present = {random() % 3 > 0, random() % 3 > 0};
      meter.Add(Observations(values), present, {});
      for (size_t agent = 0; agent < 2; ++agent) {
        if (present[agent]) seen.push_back(values[2 * agent] - 1e9);
      }
      if (random() % 4 == 0 || step == 99) {
        const v1::Moments part = meter.Take();
        ASSERT_TRUE(CheckMoments(plan, part).ok());
        MergeMoments(part, total);
      }
    }
    double mean = 0;
    double squares = 0;
    for (const double x : seen) mean += x / static_cast<double>(seen.size());
    for (const double x : seen) squares += (x - mean) * (x - mean);
    EXPECT_EQ(total.count(), seen.size());
    EXPECT_NEAR(total.means(0) - 1e9, mean, 1e-5);
    EXPECT_NEAR(total.squared_deviations(0) / squares, 1, 1e-5);
  }
}

TEST(Moments, ScaleOnlyQuantitiesAndHaveAFloor) {
  for (const bool normalize : {true, false}) {
    const ModelPlan plan = MixedPlan(normalize);
    MomentMeter meter(plan);
    meter.Add(Observations({1, 0, 5, 0}), {1, 1}, {});
    std::vector<float> expected = FeatureStatistics(plan, {});
    if (normalize) {
      expected[kFirstQuantity] = 3;
      expected[plan.scales - plan.means + kFirstQuantity] = 0.5;
      expected[plan.scales - plan.means + kFirstQuantity + 1] = 1e6;
    }
    EXPECT_EQ(FeatureStatistics(plan, meter.Take()), expected);
  }
}

TEST(Moments, RewardScaleIgnoresZeros) {
  const ModelPlan plan = MixedPlan();
  MomentMeter meter(plan);
  EXPECT_EQ(RewardScale(meter.Take()), 1);
  meter.Add(Observations({0, 0}), {0}, {0, 0.125, 0, -0.375, 0});
  EXPECT_EQ(RewardScale(meter.Take()), 4);
}

TEST(Moments, ThoseThatDoNotFitAreRefused) {
  v1::Moments moments;
  moments.set_count(1);
  EXPECT_FALSE(CheckMoments(MixedPlan(), moments).ok());
  for (const double mean : {0.0, double{NAN}}) {
    moments.add_means(mean);
    moments.add_squared_deviations(0);
  }
  EXPECT_FALSE(CheckMoments(MixedPlan(), moments).ok());
}

}  // namespace
}  // namespace reprise
