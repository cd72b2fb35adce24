// Steps a second of environments alone, with no policy or tape: `host/cartpole` is 16 copies of Gymnasium's
// CartPole-v1 in one Python host, and `env/NAME` is 16 copies of a built-in environment.
#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "actor/open_environments.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr int kCopies = 16;
constexpr int kRounds = 10;
constexpr absl::Duration kRound = absl::Milliseconds(200);

absl::Status StepAtRandom(EnvironmentPool& pool, std::minstd_rand& random, std::vector<int32_t>& actions) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, pool.Next(absl::InfiniteDuration(), std::nullopt));
  const int count = pool.spec().action_count();
  for (int copy = 0; copy < kCopies; ++copy) {
    int action = static_cast<int>(random() % count);
    for (int tries = 0; tries < count && arrival->step->legal[copy * count + action] == 0; ++tries) {
      action = (action + 1) % count;
    }
    actions[copy] = action;
  }
  pool.Act(arrival->group, actions);
  return absl::OkStatus();
}

absl::StatusOr<double> BestRate(std::string_view name) {
  PoolOptions options{.copies = kCopies};
  options.env.set_name(name == "host/cartpole" ? "gymnasium:CartPole-v1" : absl::StripPrefix(name, "env/"));
  ABSL_ASSIGN_OR_RETURN(const auto pool, OpenEnvironments(options));
  std::minstd_rand random;
  std::vector<int32_t> actions(kCopies);
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const absl::Time start = absl::Now();
    double steps = 0;
    for (; absl::Now() - start < kRound; steps += kCopies) ABSL_RETURN_IF_ERROR(StepAtRandom(*pool, random, actions));
    best = std::max(best, steps / absl::ToDoubleSeconds(absl::Now() - start));
  }
  return best;
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) {
  std::vector<std::string> cases(argv + 1, argv + argc);
  if (cases.empty()) cases = {"host/cartpole"};
  for (const std::string& name : cases) {
    const absl::StatusOr<double> rate = reprise::BestRate(name);
    if (!rate.ok()) {
      std::fprintf(stderr, "%s\n", std::string(rate.status().message()).c_str());
      return 1;
    }
    std::printf("{\"case\": \"%s\", \"value\": %.0f, \"unit\": \"steps/s\"}\n", name.c_str(), *rate);
  }
}
