#include "actor/envs/environment.h"

#include "common/spec/spec.h"

namespace reprise {
namespace {

template <typename T>
absl::Span<T> Part(std::vector<T>& all, int copy, int copies) {
  const size_t size = all.size() / copies;
  return absl::MakeSpan(all).subspan(copy * size, size);
}

}  // namespace

CopyStep::CopyStep(Timestep& step, int copy, int copies)
    : legal_(Part(step.legal, copy, copies)),
      reward_(Part(step.reward, copy, copies)),
      standing_(Part(step.standing, copy, copies)),
      infos_(&step.infos),
      copy_(copy) {
  for (std::vector<std::byte>& key : step.observations) observations_.push_back(Part(key, copy, copies).data());
}

v1::EnvironmentSpec SingleAgentSpec(int actions, v1::DataType type, const std::vector<int64_t>& shape, int categories) {
  v1::EnvironmentSpec spec;
  spec.set_action_count(actions);
  spec.set_agent_count(1);
  v1::ObservationSpec& observation = *spec.add_observations();
  *observation.mutable_tensor() = MakeTensorSpec("observation", type, shape);
  if (categories > 0) {
    for (int64_t i = 0; i < ElementCount(observation.tensor()); ++i) observation.add_categories(categories);
  }
  return spec;
}

}  // namespace reprise
