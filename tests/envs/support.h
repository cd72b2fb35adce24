#ifndef TESTS_ENVS_SUPPORT_H_
#define TESTS_ENVS_SUPPORT_H_

#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "actor/open_environments.h"
#include "common/spec/agents.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace reprise {

inline constexpr absl::Duration kPatience = absl::Seconds(60);

// Fails the test, without ending the program, if there is no value.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// `settings` is the rest of the EnvConfig, as text.
inline PoolOptions Options(const std::string& name, int copies = 1, const std::string& settings = "") {
  PoolOptions options{.copies = copies, .seed = 7};
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(settings, &options.env));
  options.env.set_name(name);
  return options;
}

inline std::string Argument(const std::string& name, const std::string& value) {
  return "args { key: '" + name + "' value { " + value + " } } ";
}

inline std::string Fixture(const std::string& factory) {
  return "python:" REPRISE_SOURCE_DIR "/tests/envs/fixtures.py:" + factory;
}

inline std::unique_ptr<EnvironmentPool> Open(const PoolOptions& options) { return Must(OpenEnvironments(options)); }

inline Arrival Await(EnvironmentPool& pool, std::optional<int> group = 0) {
  return Must(pool.Next(kPatience, group)).value();
}

// Of a pool's group 0.
inline Timestep Step(EnvironmentPool& pool, const std::vector<int32_t>& actions) {
  pool.Act(0, actions);
  return *Await(pool).step;
}

template <typename T>
std::vector<T> Values(const Timestep& step, int key = 0) {
  std::vector<T> values(step.observations[key].size() / sizeof(T));
  std::memcpy(values.data(), step.observations[key].data(), step.observations[key].size());
  return values;
}

inline std::map<std::string, double> Infos(const Timestep& step, int copy = 0) {
  std::map<std::string, double> infos;
  for (const Timestep::Info& info : step.infos) {
    if (info.copy == copy) infos[info.name] = info.value;
  }
  return infos;
}

// The first error's message, on opening or while playing action 0.
inline std::string FirstError(const PoolOptions& options) {
  const auto pool = OpenEnvironments(options);
  if (!pool.ok()) return std::string(pool.status().message());
  for (const absl::Time deadline = absl::Now() + kPatience; absl::Now() < deadline;) {
    const auto arrival = (*pool)->Next(kPatience, std::nullopt);
    if (!arrival.ok()) {
      EXPECT_EQ((*pool)->Next(kPatience, std::nullopt).status(), arrival.status()) << "an error is final";
      return std::string(arrival.status().message());
    }
    (*pool)->Act(arrival->value().group,
                 std::vector<int32_t>(arrival->value().step->present.size() * ActionWords((*pool)->spec())));
  }
  return "no error";
}

}  // namespace reprise

#endif  // TESTS_ENVS_SUPPORT_H_
