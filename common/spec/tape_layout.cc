#include "common/spec/tape_layout.h"

#include "absl/strings/str_cat.h"
#include "common/spec/spec.h"

namespace reprise {

std::vector<v1::TensorSpec> TapeColumns(const v1::EnvironmentSpec& spec) {
  const int64_t agents = spec.agent_count();
  std::vector<v1::TensorSpec> columns = {
      MakeTensorSpec("legal", v1::DATA_TYPE_BOOL, {agents, spec.action_count()}),
      MakeTensorSpec("present", v1::DATA_TYPE_BOOL, {agents}),
      MakeTensorSpec("first", v1::DATA_TYPE_BOOL, {agents}),
      MakeTensorSpec("standing", v1::DATA_TYPE_UINT8, {agents}),
      MakeTensorSpec("previous_action", v1::DATA_TYPE_INT32, {agents}),
      MakeTensorSpec("action", v1::DATA_TYPE_INT32, {agents}),
      MakeTensorSpec("reward", v1::DATA_TYPE_FLOAT32, {agents}),
  };
  for (const v1::ObservationSpec& observation : spec.observations()) {
    const v1::TensorSpec& tensor = observation.tensor();
    std::vector<int64_t> shape = {agents};
    shape.insert(shape.end(), tensor.shape().begin(), tensor.shape().end());
    columns.push_back(MakeTensorSpec(absl::StrCat("observation/", tensor.name()), tensor.data_type(), shape));
  }
  return columns;
}

WindowShape WindowShape::Of(const v1::RunConfig& config) {
  const int history = config.model().stacked_frames() - 1;
  return {.history = history,
          .burn_in = config.replay().burn_in_rows(),
          .rows = history + config.replay().window_rows(),
          .period = config.replay().period_rows()};
}

}  // namespace reprise
