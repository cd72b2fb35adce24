#include "actor/envs/environment.h"

#include "common/spec/spec.h"

namespace reprise {
namespace {

template <typename T>
absl::Span<T> Part(std::vector<T>& all, int copy, int64_t size) {
  return absl::MakeSpan(all).subspan(copy * size, size);
}

}  // namespace

CopyStep::CopyStep(const v1::EnvironmentSpec& spec, Timestep& step, int copy, absl::Status& failure)
    : present_(Part(step.present, copy, spec.agent_count())),
      reward_(Part(step.reward, copy, spec.agent_count())),
      standing_(Part(step.standing, copy, spec.agent_count())),
      infos_(&step.infos),
      failure_(&failure),
      copy_(copy) {
  const auto copies = std::ssize(step.present) / spec.agent_count();
  legal_ = Part(step.legal, copy, std::ssize(step.legal) / copies);
  for (auto& key : step.observations) observations_.push_back(Part(key, copy, std::ssize(key) / copies).data());
  if (spec.has_state()) state_ = observations_.back();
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

v1::Rendering TextRendering(std::string_view text) {
  v1::Rendering rendering;
  rendering.set_text(text);
  return rendering;
}

}  // namespace reprise
