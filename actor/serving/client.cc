#include "actor/serving/client.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "actor/envs/preprocessing.h"
#include "actor/remote/python_hosts.h"
#include "actor/remote/read_steps.h"
#include "common/base/seed.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

v1::EnvironmentSpec WithoutState(v1::EnvironmentSpec spec) {
  spec.clear_state();
  return spec;
}

// Shows a referee's latest step to the preprocessing, which reads from a pool.
class LatestStep final : public EnvironmentPool {
 public:
  LatestStep(const v1::EnvironmentSpec& spec, Referee& referee) : spec_(spec), referee_(referee) {}

  const v1::EnvironmentSpec& spec() const override { return spec_; }
  int group_count() const override { return 1; }
  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration /*timeout*/, std::optional<int> /*group*/) override {
    return Arrival{.copies = referee_.copies(), .step = &referee_.step()};
  }
  void Act(int /*group*/, absl::Span<const int32_t> /*actions*/) override {}
  void Reset(int /*group*/) override {}

 private:
  const v1::EnvironmentSpec& spec_;
  Referee& referee_;
};

// The run's preprocessing. A client need not send the keys that the run left out, with or without an agent's prefix.
v1::EnvConfig PreprocessingOf(const v1::EnvironmentSpec& received, const Stage& stage) {
  const v1::EnvConfig& trained = stage.config.env();
  v1::EnvConfig env = trained;
  env.clear_without_keys();
  for (const v1::ObservationSpec& observation : received.observations()) {
    const std::string& name = observation.tensor().name();
    const auto is_it = [&](const v1::ObservationSpec& seen) { return seen.tensor().name() == name; };
    const auto covers = [&](const std::string& key) {
      return absl::StrContains(absl::StrCat("/", name, "/"), absl::StrCat("/", key, "/"));
    };
    if (std::ranges::any_of(trained.without_keys(), covers) &&
        std::ranges::none_of(stage.plan().spec.observations(), is_it)) {
      env.add_without_keys(name);
    }
  }
  return env;
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> AsTrained(std::unique_ptr<EnvironmentPool> raw, const Stage& stage) {
  const v1::EnvironmentSpec expected = ServedSpec(stage);
  const absl::Status as_sent = ExpectSameSpec(expected, raw->spec());
  if (as_sent.ok()) return raw;
  const v1::EnvConfig env = PreprocessingOf(raw->spec(), stage);
  absl::StatusOr<std::unique_ptr<EnvironmentPool>> preprocessed = WithPreprocessing(std::move(raw), env);
  if (preprocessed.ok() && ExpectSameSpec(expected, (*preprocessed)->spec()).ok()) return preprocessed;
  const bool is_changed = env.grey() || !env.resize().empty() || !env.without_keys().empty();
  return absl::FailedPreconditionError(
      absl::StrCat(as_sent.message(), is_changed ? ", which the run's preprocessing does not turn into that" : ""));
}

}  // namespace

v1::EnvironmentSpec ServedSpec(const Stage& stage) { return WithoutState(stage.plan().spec); }

ServedClient::ServedClient(const v1::EnvConfig& env, std::shared_ptr<ClientStream> stream)
    : stream_(std::move(stream)),
      spec_(WithoutState(stream_->request()->join().spec())),
      referee_(env, spec_, /*first_copy=*/0, stream_->request()->join().copies()) {}

absl::StatusOr<std::unique_ptr<ServedClient>> ServedClient::Admit(const Stage& stage,
                                                                  std::shared_ptr<ClientStream> stream, uint64_t seed) {
  v1::EnvConfig unlimited;
  unlimited.set_name(stage.config.env().name());
  std::unique_ptr<ServedClient> client(new ServedClient(unlimited, std::move(stream)));
  const int copies = client->referee_.copies();
  ABSL_ASSIGN_OR_RETURN(client->preprocessed_,
                        AsTrained(std::make_unique<LatestStep>(client->spec_, client->referee_), stage));
  ABSL_ASSIGN_OR_RETURN(client->player_,
                        Player::Create(stage, {.epsilons = std::vector<double>(copies), .seed = seed}));

  v1::PlayResponse& response = client->stream_->response();
  for (int copy = 0; copy < copies; ++copy) response.add_seeds(ClientSeed(DeriveSeed(seed, copy)));
  response.mutable_actions()->resize(client->player_->actions().size() * sizeof(int32_t));
  client->SendCommands();
  return client;
}

absl::Status ServedClient::Answer(const v1::Steps& steps) {
  ABSL_RETURN_IF_ERROR(ReadSteps(steps, spec_, referee_));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival, preprocessed_->Next(absl::ZeroDuration(), 0));
  player_->Observe(*arrival->step, [](int /*copy*/, const v1::Episode& /*episode*/) {});
  ABSL_RETURN_IF_ERROR(player_->Choose(*arrival->step));
  const absl::Span<const int32_t> actions = player_->actions();
  ABSL_RETURN_IF_ERROR(referee_.Act(actions));

  v1::PlayResponse& response = stream_->response();
  response.clear_seeds();
  response.mutable_actions()->assign(reinterpret_cast<const char*>(actions.data()), actions.size() * sizeof(int32_t));
  SendCommands();
  return absl::OkStatus();
}

void ServedClient::SendCommands() {
  stream_->response().mutable_commands()->assign(referee_.commands().begin(), referee_.commands().end());
  stream_->Answer();
}

}  // namespace reprise
