#ifndef TESTS_CONFIG_FIXTURE_H_
#define TESTS_CONFIG_FIXTURE_H_

#include <string>
#include <string_view>
#include <vector>

#include "common/config/config.h"
#include "tests/scratch.h"

namespace reprise {

class ConfigTest : public ScratchTest {
 protected:
  absl::StatusOr<v1::RunConfig> TryLoad(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return LoadConfig({}, Put(file_name_, yaml), overrides, &origins_);
  }
  v1::RunConfig Load(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return TryLoad(yaml, overrides).value();
  }
  std::string Refusal(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return std::string(TryLoad(yaml, overrides).status().message());
  }
  // What ValidateConfig says of a configuration that loads.
  std::string Invalidity(std::string_view yaml, const std::vector<std::string>& overrides) {
    const v1::RunConfig config = Load(yaml, overrides);
    return std::string(ValidateConfig(config, origins_).message());
  }
  std::string Invalidity(const std::vector<std::string>& overrides) {
    return Invalidity(R"(env.name: cartpole
replay: {window_rows: 10, burn_in_rows: 2, period_rows: 7, min_items: 5, shards: 2, sampling: prioritized}
eval.enabled: true)",
                      overrides);
  }

  std::string file_name_ = "run.yaml";
  KeyOrigins origins_;
};

}  // namespace reprise

#endif  // TESTS_CONFIG_FIXTURE_H_
