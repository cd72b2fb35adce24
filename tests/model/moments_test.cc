#include "common/model/moments.h"

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/model/keys.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Two agents. Keys: a flag, a category, an image, and two quantities.
ModelPlan MixedPlan(const std::string& model = "") {
  return PlanOf(SpecOf({Box("a", kBool, {}), Categories("b", {}, {3}), Box("c", kUint8, {40, 40}),
                        Box("d", kFloat64, {2})},
                       /*agents=*/2),
                model)
      .value();
}
constexpr int kFirstQuantity = 4;

std::vector<std::byte> Bytes(const std::vector<double>& quantities) {
  std::vector<std::byte> bytes(quantities.size() * sizeof(double));
  std::memcpy(bytes.data(), quantities.data(), bytes.size());
  return bytes;
}

std::vector<std::vector<std::byte>> Observations(const std::vector<double>& quantities) {
  return {{}, {}, {}, Bytes(quantities)};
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
        MergeMoments(plan, part, total);
      }
    }
    double mean = 0;
    double squares = 0;
    for (const double x : seen) mean += x / static_cast<double>(seen.size());
    for (const double x : seen) squares += (x - mean) * (x - mean);
    EXPECT_THAT(total.counts(), ElementsAre(seen.size()));
    EXPECT_NEAR(total.means(0) - 1e9, mean, 1e-5);
    EXPECT_NEAR(total.squared_deviations(0) / squares, 1, 1e-5);
  }
}

TEST(Moments, ScaleOnlyQuantitiesAndHaveAFloor) {
  const ModelPlan plan = MixedPlan();
  MomentMeter meter(plan);
  meter.Add(Observations({1, 0, 5, 0}), {1, 1}, {});
  const FeatureRow& row = plan.networks[0].encoders.parts.back().features;
  const std::vector<float> initial = plan.layout.InitialValues(1);
  std::vector<float> expected(&initial[row.means], &initial[row.scales + row.size]);
  EXPECT_EQ(FeatureStatistics(plan, {}).at(0).values, expected);
  expected[kFirstQuantity] = 3;
  expected[row.scales - row.means + kFirstQuantity] = 0.5;
  expected[row.scales - row.means + kFirstQuantity + 1] = 1e6;
  const std::vector<Statistics> statistics = FeatureStatistics(plan, meter.Take());
  ASSERT_EQ(statistics.size(), 1);
  EXPECT_EQ(statistics[0].offset, row.means);
  EXPECT_EQ(statistics[0].values, expected);

  EXPECT_THAT(FeatureStatistics(MixedPlan("normalize_observations: false"), {}), IsEmpty());
}

TEST(Moments, AKeyCountsForTheAgentsThatSeeItAndTheStateOnceForEachCopy) {
  v1::EnvironmentSpec spec = SpecOf({Box("a", kFloat64, {}), Box("b", kFloat64, {})}, /*agents=*/2);
  for (const int agent : {0, 1}) {
    spec.add_agents()->set_name(agent == 0 ? "speaker" : "listener");
    spec.mutable_agents(agent)->add_observations(agent);
  }
  *spec.mutable_state() = Box("state", kFloat64, {});
  EXPECT_EQ(NormalizedKeyCount(PlanOf(spec).value()), 2);
  const ModelPlan plan = PlanOf(spec, "", v1::ALGORITHM_QMIX).value();
  MomentMeter meter(plan);
  const std::vector observations = {Bytes({1, 99, 3, 99, 99, 99}), Bytes({99, 5, 99, 99, 99, 99}), Bytes({10, 20, 99})};
  meter.Add(observations, {1, 1, 1, 0, 0, 0}, {});
  v1::Moments total = meter.Take();
  EXPECT_THAT(total.counts(), ElementsAre(2, 1, 2));
  EXPECT_THAT(total.means(), ElementsAre(2, 5, 15));

  meter.Add(observations, {0, 0, 1, 0, 0, 0}, {});
  const v1::Moments more = meter.Take();
  ASSERT_TRUE(CheckMoments(plan, more).ok());
  MergeMoments(plan, more, total);
  EXPECT_THAT(total.counts(), ElementsAre(3, 1, 3));
  EXPECT_EQ(total.means(1), 5);
}

TEST(Moments, APriorKeepsTheScalesButLittleWeight) {
  const ModelPlan plan = MixedPlan();
  MomentMeter meter(plan);
  for (int i = 0; i < 20'000; ++i) meter.Add(Observations({1, 0, 5, 8}), {1, 1}, {2});
  const v1::Moments moments = meter.Take();
  const v1::Moments prior = AsPrior(plan, moments);
  EXPECT_THAT(prior.counts(), ElementsAre(10'000));
  EXPECT_EQ(FeatureStatistics(plan, prior)[0].values, FeatureStatistics(plan, moments)[0].values);
  EXPECT_EQ(RewardScale(prior), 1);
}

TEST(Moments, RewardScaleIgnoresZeros) {
  const ModelPlan plan = MixedPlan();
  MomentMeter meter(plan);
  EXPECT_EQ(RewardScale(meter.Take()), 1);
  meter.Add(Observations({0, 0, 0, 0}), {0, 0}, {0, 0.125, 0, -0.375, 0});
  EXPECT_EQ(RewardScale(meter.Take()), 4);
}

TEST(Moments, ThoseThatDoNotFitAreRefused) {
  v1::Moments moments;
  moments.add_counts(1);
  EXPECT_FALSE(CheckMoments(MixedPlan(), moments).ok());
  for (const double mean : {0.0, double{NAN}}) {
    moments.add_means(mean);
    moments.add_squared_deviations(0);
  }
  EXPECT_FALSE(CheckMoments(MixedPlan(), moments).ok());
  moments.set_means(1, 0);
  EXPECT_TRUE(CheckMoments(MixedPlan(), moments).ok());
  moments.add_counts(1);
  EXPECT_FALSE(CheckMoments(MixedPlan(), moments).ok());
}

}  // namespace
}  // namespace reprise
