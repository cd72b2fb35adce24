#include "actor/envs/builtin_pool.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "actor/envs/builtin/list.h"
#include "actor/envs/frame_skip.h"
#include "actor/envs/plugin/plugin.h"
#include "actor/envs/referee.h"
#include "common/base/status.h"
#include "common/config/nearest.h"
#include "common/spec/agents.h"

namespace reprise {
namespace {

class BuiltinPool final : public EnvironmentPool {
 public:
  BuiltinPool(const PoolOptions& options, const EnvironmentKind& kind)
      : spec_(kind.spec),
        renders_(options.render && options.first_copy == 0),
        words_per_copy_(spec_.agent_count() * ActionWords(spec_)),
        referee_(options.env, spec_, options.first_copy, options.copies) {
    copies_.reserve(options.copies);
    for (int copy = 0; copy < options.copies; ++copy) {
      const uint64_t seed = CopySeed(options, options.first_copy + copy);
      copies_.push_back({kind.make(), Random(seed), CopyStep(spec_, referee_.step(), copy, status_)});
      copies_[copy].environment->Start(options.first_copy + copy, seed, options.evaluation, copies_[copy].out);
      if (Failed(copy)) return;
    }
    Obey({});
  }

  const v1::EnvironmentSpec& spec() const override { return spec_; }
  int group_count() const override { return 1; }

  absl::StatusOr<std::optional<Arrival>> Next(absl::Duration timeout, std::optional<int> group) override {
    ABSL_RETURN_IF_ERROR(status_);
    if (!std::exchange(ready_, false)) return std::nullopt;
    return Arrival{.first_copy = referee_.first_copy(), .copies = referee_.copies(), .step = &referee_.step()};
  }

  void Act(int group, absl::Span<const int32_t> actions) override {
    if (status_.ok()) status_ = referee_.Act(actions);
    Obey(actions);
  }

  void Reset(int group) override {
    referee_.Reset();
    Obey({});
  }

 private:
  struct Copy {
    std::unique_ptr<Environment> environment;
    Random random;
    CopyStep out;
  };

  void Obey(absl::Span<const int32_t> actions) {
    if (!status_.ok()) return;
    for (int i = 0; i < copies_.size(); ++i) {
      auto& [environment, random, out] = copies_[i];
      if (referee_.commands()[i] == v1::COMMAND_RESET) {
        environment->Reset(random, out);
      } else {
        environment->Step({&actions[i * words_per_copy_], words_per_copy_}, random, out);
      }
      if (Failed(i)) return;
    }
    if (renders_) referee_.step().rendering = copies_[0].environment->Render(copies_[0].out);
    if (Failed(0)) return;
    status_ = referee_.Review();
    if (!status_.ok()) return;
    for (int i = 0; i < copies_.size(); ++i) {
      if (referee_.over(i)) copies_[i].environment->Report(copies_[i].out);
      if (Failed(i)) return;
    }
    ready_ = true;
  }

  // Says where, if that copy has just failed.
  bool Failed(int copy) {
    if (status_.ok()) return false;
    status_ = WithContext(status_, referee_.Where(copy));
    return true;
  }

  const v1::EnvironmentSpec spec_;
  const bool renders_;
  const size_t words_per_copy_;
  Referee referee_;
  std::vector<Copy> copies_;
  absl::Status status_;
  bool ready_ = false;
};

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPool(const PoolOptions& options, EnvironmentKind kind) {
  ABSL_ASSIGN_OR_RETURN(kind, WithFrameSkip(std::move(kind), options.env.frame_skip()));
  if (!options.wants_state) kind.spec.clear_state();
  ABSL_RETURN_IF_ERROR(CheckGroupSize(kind.spec, options.copies));
  return std::make_unique<BuiltinPool>(options, kind);
}

}  // namespace

absl::StatusOr<EnvironmentKind> FindBuiltin(const v1::EnvConfig& env) {
  std::vector<std::string> names;
  for (const Builtin& builtin : kBuiltins) {
    names.emplace_back(builtin.name);
    if (builtin.name != env.name()) continue;
    Arguments arguments(env);
    EnvironmentKind kind = builtin.describe(arguments);
    ABSL_RETURN_IF_ERROR(arguments.Finish());
    return kind;
  }
  const std::string problem = env.name().empty() ? "env.name is required."
                                                 : absl::StrCat("unknown environment '", env.name(),
                                                                "'; did you mean '", Nearest(env.name(), names), "'?");
  return absl::InvalidArgumentError(
      absl::StrCat(problem, " A name is gymnasium:ID, pettingzoo:MODULE, openspiel:GAME, ",
                   "python:MODULE:FACTORY, plugin:PATH, remote, or one of ", absl::StrJoin(names, ", ")));
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenBuiltinPool(const PoolOptions& options) {
  ABSL_ASSIGN_OR_RETURN(EnvironmentKind kind, FindBuiltin(options.env));
  return OpenPool(options, std::move(kind));
}

absl::StatusOr<std::unique_ptr<EnvironmentPool>> OpenPluginPool(const PoolOptions& options, std::string_view path) {
  Arguments arguments(options.env);
  absl::StatusOr<EnvironmentKind> kind = LoadPlugin(path, arguments);
  arguments.Refuse(kind.status());
  ABSL_RETURN_IF_ERROR(arguments.Finish());
  return OpenPool(options, *std::move(kind));
}

}  // namespace reprise
