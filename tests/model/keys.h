// Short ways to write an environment's keys and a model's settings.
#ifndef TESTS_MODEL_KEYS_H_
#define TESTS_MODEL_KEYS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/model/plan.h"
#include "common/spec/spec.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace reprise {

inline constexpr v1::DataType kBool = v1::DATA_TYPE_BOOL;
inline constexpr v1::DataType kUint8 = v1::DATA_TYPE_UINT8;
inline constexpr v1::DataType kInt8 = v1::DATA_TYPE_INT8;
inline constexpr v1::DataType kInt64 = v1::DATA_TYPE_INT64;
inline constexpr v1::DataType kFloat32 = v1::DATA_TYPE_FLOAT32;
inline constexpr v1::DataType kFloat64 = v1::DATA_TYPE_FLOAT64;

inline v1::ObservationSpec Box(std::string_view name, v1::DataType type, const std::vector<int64_t>& shape) {
  v1::ObservationSpec spec;
  *spec.mutable_tensor() = MakeTensorSpec(name, type, shape);
  return spec;
}

// `counts` are repeated over the elements.
inline v1::ObservationSpec Categories(std::string_view name, const std::vector<int64_t>& shape,
                                      const std::vector<int32_t>& counts) {
  v1::ObservationSpec spec = Box(name, v1::DATA_TYPE_INT32, shape);
  for (int64_t i = 0; i < ElementCount(spec.tensor()); ++i) spec.add_categories(counts[i % counts.size()]);
  return spec;
}

inline v1::EnvironmentSpec SpecOf(const std::vector<v1::ObservationSpec>& keys, int agents = 1) {
  v1::EnvironmentSpec spec;
  spec.set_agent_count(agents);
  spec.set_action_count(3);
  spec.mutable_observations()->Add(keys.begin(), keys.end());
  return spec;
}

// An entry of `model.encoders`, in the text format.
inline std::string Entry(const std::string& key, const std::string& fields) {
  return " encoders { key: '" + key + "' value { " + fields + " } } ";
}

// `model` is a ModelConfig in the text format.
inline absl::StatusOr<ModelPlan> PlanOf(const v1::EnvironmentSpec& spec, const std::string& model = "",
                                        v1::Algorithm algorithm = v1::ALGORITHM_R2D2) {
  v1::RunConfig config;
  config.set_algorithm(algorithm);
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(model, config.mutable_model()));
  return ModelPlan::Create(config, spec);
}

}  // namespace reprise

#endif  // TESTS_MODEL_KEYS_H_
