#include "actor/envs/preprocessing.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "actor/envs/referee.h"
#include "actor/envs/resizer.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// Smaller arrays of bytes are usually grids of codes, which averaging would spoil.
constexpr int kMinPixelSide = 16;
constexpr int kMaxChannels = 4;

// How one array of a step is made.
struct Recipe {
  int source = 0;
  std::optional<Resizer> resizer;
};

class PreprocessedPool final : public EnvironmentPool {
 public:
  PreprocessedPool(std::unique_ptr<EnvironmentPool> inner, v1::EnvironmentSpec spec, std::vector<Recipe> recipes)
      : inner_(std::move(inner)), spec_(std::move(spec)), recipes_(std::move(recipes)) {}

  const v1::EnvironmentSpec& spec() const override { return spec_; }
  int group_count() const override { return inner_->group_count(); }
  void Act(int group, absl::Span<const int32_t> actions) override { inner_->Act(group, actions); }
  void Reset(int group) override { inner_->Reset(group); }

  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> group) override {
    ABSL_RETURN_IF_ERROR(status_);
    ABSL_ASSIGN_OR_RETURN(std::optional<Arrival> arrival, inner_->Next(timeout, group));
    if (!arrival || arrival->step == nullptr) return arrival;
    if (steps_.size() <= arrival->group) steps_.resize(arrival->group + 1);
    Timestep& step = steps_[arrival->group];
    // Resizing can also enlarge.
    if (step.present.empty()) status_ = CheckGroupSize(spec_, arrival->copies);
    ABSL_RETURN_IF_ERROR(status_);
    Convert(*arrival->step, step);
    arrival->step = &step;
    return arrival;
  }

 private:
  void Convert(const Timestep& in, Timestep& out) {
    out.observations.resize(recipes_.size());
    for (size_t key = 0; key < recipes_.size(); ++key) {
      auto& [source, resizer] = recipes_[key];
      const std::vector<std::byte>& from = in.observations[source];
      std::vector<std::byte>& to = out.observations[key];
      if (!resizer) {
        to = from;
        continue;
      }
      const int64_t frames = std::ssize(from) / resizer->from().bytes();
      to.resize(frames * resizer->to().bytes());
      for (int64_t frame = 0; frame < frames; ++frame) {
        resizer->Apply(reinterpret_cast<const uint8_t*>(&from[frame * resizer->from().bytes()]),
                       reinterpret_cast<uint8_t*>(&to[frame * resizer->to().bytes()]));
      }
    }
    out.legal = in.legal;
    out.present = in.present;
    out.standing = in.standing;
    out.reward = in.reward;
    out.infos = in.infos;
    out.rendering = in.rendering;
  }

  const std::unique_ptr<EnvironmentPool> inner_;
  const v1::EnvironmentSpec spec_;
  std::vector<Recipe> recipes_;
  std::deque<Timestep> steps_;  // For each group. Growing does not move them.
  absl::Status status_;
};

std::string DescribeKeys(const v1::EnvironmentSpec& spec) {
  return absl::StrJoin(spec.observations(), ", ", [](std::string* out, const auto& key) { *out += Describe(key); });
}

bool Covers(std::string_view key, std::string_view name) {
  return name.starts_with(key) && (name.size() == key.size() || name[key.size()] == '/');
}

// Returns the former indices of the keys that remain.
absl::StatusOr<std::vector<int>> RemoveKeys(const v1::EnvConfig& env, v1::EnvironmentSpec& spec) {
  const auto& unwanted = env.without_keys();
  for (const std::string& key : unwanted) {
    const auto covered = [&](const v1::ObservationSpec& leaf) { return Covers(key, leaf.tensor().name()); };
    if (std::ranges::any_of(spec.observations(), covered)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("env.without_keys names '", key, "', but the keys are ", DescribeKeys(spec)));
  }
  std::vector<int> kept;
  for (int i = 0; i < spec.observations_size(); ++i) {
    const auto covers = [&](const std::string& key) { return Covers(key, spec.observations(i).tensor().name()); };
    if (std::ranges::any_of(unwanted, covers)) continue;
    spec.mutable_observations()->SwapElements(static_cast<int>(kept.size()), i);
    kept.push_back(i);
  }
  if (kept.empty()) return absl::InvalidArgumentError("env.without_keys leaves nothing to observe");
  while (spec.observations_size() > kept.size()) spec.mutable_observations()->RemoveLast();

  for (v1::AgentSpec& agent : *spec.mutable_agents()) {
    if (agent.observations().empty()) continue;
    const auto seen = std::exchange(*agent.mutable_observations(), {});
    for (int key = 0; key < kept.size(); ++key) {
      if (std::ranges::binary_search(seen, kept[key])) agent.add_observations(key);
    }
    if (!agent.observations().empty()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("env.without_keys leaves agent '", agent.name(), "' nothing to observe"));
  }
  return kept;
}

std::optional<PixelShape> FindPixels(const v1::TensorSpec& tensor) {
  if (tensor.data_type() != v1::DATA_TYPE_UINT8) return std::nullopt;
  const std::vector<int> size(tensor.shape().begin(), tensor.shape().end());
  PixelShape shape;
  if (size.size() == 2) shape = {size[0], size[1]};
  if (size.size() == 3 && size[2] <= kMaxChannels) shape = {size[0], size[1], size[2]};
  if (size.size() == 3 && size[0] <= kMaxChannels) shape = {size[1], size[2], size[0], true};
  if (std::min(shape.height, shape.width) < kMinPixelSide) return std::nullopt;
  return shape;
}

// Changes the shape of `tensor`, if it holds pixels. Grey ones lose their channel axis.
std::optional<Resizer> PlanResizer(const v1::EnvConfig& env, v1::TensorSpec& tensor) {
  const std::optional<PixelShape> from = FindPixels(tensor);
  if (!from) return std::nullopt;
  PixelShape to = *from;
  if (env.grey() && to.channels == 3) to.channels = 1;
  if (!env.resize().empty()) to = {env.resize(0), env.resize(1), to.channels, to.channels_first};
  if (to.height == from->height && to.width == from->width && to.channels == from->channels) return std::nullopt;
  std::vector<int64_t> shape = {to.height, to.width};
  if (tensor.shape_size() == 3 && to.channels == from->channels) {
    shape.insert(to.channels_first ? shape.begin() : shape.end(), to.channels);
  }
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  return Resizer(*from, to);
}

absl::Status CheckPixelsExist(const v1::EnvConfig& env, const v1::EnvironmentSpec& spec) {
  if (!env.grey() && env.resize().empty()) return absl::OkStatus();
  const auto fits = [&](const v1::ObservationSpec& key) {
    const std::optional<PixelShape> shape = FindPixels(key.tensor());
    return shape && (!env.grey() || shape->channels == 1 || shape->channels == 3);
  };
  if (std::ranges::any_of(spec.observations(), fits) || fits(spec.state())) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      env.grey() ? "env.grey" : "env.resize", " needs pixels: uint8, at least ", kMinPixelSide, " a side, with ",
      env.grey() ? "3" : "up to 4", " channels first or last. The observations are ", DescribeKeys(spec)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<EnvironmentPool>> WithPreprocessing(std::unique_ptr<EnvironmentPool> pool,
                                                                   const v1::EnvConfig& env) {
  if (env.without_keys().empty() && !env.grey() && env.resize().empty()) return pool;
  v1::EnvironmentSpec spec = pool->spec();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> kept, RemoveKeys(env, spec));
  ABSL_RETURN_IF_ERROR(CheckPixelsExist(env, spec));
  std::vector<Recipe> recipes;
  for (int key = 0; key < kept.size(); ++key) {
    recipes.push_back({kept[key], PlanResizer(env, *spec.mutable_observations(key)->mutable_tensor())});
  }
  if (spec.has_state()) {
    recipes.push_back({pool->spec().observations_size(), PlanResizer(env, *spec.mutable_state()->mutable_tensor())});
  }
  return std::make_unique<PreprocessedPool>(std::move(pool), std::move(spec), std::move(recipes));
}

}  // namespace reprise
