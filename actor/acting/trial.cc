#include "actor/acting/trial.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "actor/acting/dealer.h"
#include "actor/acting/player.h"
#include "common/base/clock.h"
#include "common/base/seed.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr double kPollSeconds = 0.05;
// A client with nothing left to play waits at least this long for one that lags.
constexpr double kGraceSeconds = 2;
// To lag is to take this many times as long as the one that waits would.
constexpr double kLagFactor = 4;

class Trial {
 public:
  Trial(Stage& stage, const TrialOptions& options)
      : stage_(stage),
        pool_(*stage.pool),
        options_(options),
        is_remote_(stage.config.env().name() == "remote"),
        dealer_(stage.config.eval().episodes(), is_remote_ ? 0 : stage.options.copies) {}

  absl::StatusOr<std::vector<v1::Episode>> Play(absl::FunctionRef<bool()> give_up) {
    double hurry_time = now_ + options_.seconds;
    for (double next_review = 0; is_remote_ ? !dealer_.is_complete() : finished_groups_ < pool_.group_count();) {
      if (give_up()) return absl::CancelledError("the evaluation was stopped");
      ABSL_ASSIGN_OR_RETURN(const std::optional<Arrival> arrival,
                            pool_.Next(absl::Seconds(kPollSeconds), std::nullopt));
      now_ = SteadySeconds();
      if (arrival && now_ > hurry_time) {
        dealer_.Hurry();
        hurry_time = std::numeric_limits<double>::infinity();
      }
      if (arrival) ABSL_RETURN_IF_ERROR(arrival->step == nullptr ? Leave(arrival->group) : Answer(*arrival));
      if (is_remote_ && now_ >= next_review) {
        BenchLaggards();
        WakeIdleGroups();
        next_review = now_ + kPollSeconds;
      }
    }
    for (int group = 0; !is_remote_ && group < pool_.group_count(); ++group) pool_.Reset(group);
    return std::vector(dealer_.results().begin(), dealer_.results().end());
  }

 private:
  struct Group {
    double pace(double now) const { return (now - start_time) / static_cast<double>(steps); }

    std::unique_ptr<Player> player;
    // What each copy is playing, if that counts.
    std::vector<std::optional<int>> playing;
    // All that it can forfeit.
    std::vector<int> dealt;
    // Whether its last step is left unanswered.
    bool is_idle = false;
    bool is_benched = false;
    int64_t steps = 0;
    double start_time = 0;
    double step_time = 0;
    double longest_step = 0;
  };

  absl::Status Join(const Arrival& arrival, Group& group) {
    group.start_time = group.step_time = now_;
    group.playing.resize(arrival.copies);
    for (int index = 0; index < arrival.copies; ++index) Deal(arrival, group, index);
    PlayerOptions options{.epsilons = std::vector(arrival.copies, stage_.config.eval().epsilon()),
                          .seed = DeriveSeed(options_.seed, 1 + (is_remote_ ? joins_++ : arrival.group))};
    if (options_.seat) {
      options.seat = [this, &group](int index, absl::Span<int32_t> seats) {
        options_.seat(group.playing[index].value_or(0), seats);
      };
    }
    ABSL_ASSIGN_OR_RETURN(group.player, Player::Create(stage_, std::move(options)));
    return absl::OkStatus();
  }

  void Deal(const Arrival& arrival, Group& group, int index) {
    group.playing[index] = dealer_.Deal(arrival.first_copy + index);
    if (group.playing[index]) group.dealt.push_back(*group.playing[index]);
  }

  absl::Status Answer(const Arrival& arrival) {
    Group& group = groups_[arrival.group];
    if (group.player == nullptr) ABSL_RETURN_IF_ERROR(Join(arrival, group));
    ++group.steps;
    group.longest_step = std::max(group.longest_step, now_ - std::exchange(group.step_time, now_));
    if (group.is_benched) {
      group.is_idle = true;
      return absl::OkStatus();
    }
    last_step_time_ = now_;

    if (options_.watcher && group.playing[0] == 0) ABSL_RETURN_IF_ERROR(options_.watcher(*arrival.step));
    group.player->Observe(*arrival.step, [&](int index, v1::Episode episode) {
      if (dealer_.Counts(group.playing[index])) dealer_.Record(*group.playing[index], std::move(episode));
      Deal(arrival, group, index);
    });
    if (std::ranges::none_of(group.playing, [&](std::optional<int> episode) { return dealer_.Counts(episode); })) {
      group.is_idle = true;
      group.dealt.clear();
      ++finished_groups_;
      return absl::OkStatus();
    }
    ABSL_RETURN_IF_ERROR(group.player->Choose(*arrival.step));
    pool_.Act(arrival.group, group.player->actions());
    return absl::OkStatus();
  }

  void Forfeit(Group& group) {
    for (const int episode : std::exchange(group.dealt, {})) dealer_.TakeBack(episode);
  }

  absl::Status Leave(int index) {
    const auto left = groups_.extract(index);
    if (!left || left.mapped().dealt.empty()) return absl::OkStatus();
    Forfeit(left.mapped());
    if (++departures_ <= 2 * (pool_.group_count() + 1)) return absl::OkStatus();
    return absl::UnavailableError("clients keep leaving before they have played their share of the evaluation");
  }

  // It goes by how long steps take, which says nothing of how episodes end.
  bool Lags(const Group& busy, const Group& idle) const {
    if (now_ - busy.step_time > std::max(kGraceSeconds, kLagFactor * idle.longest_step)) return true;
    const double rounds = std::ceil(static_cast<double>(busy.dealt.size()) / static_cast<double>(idle.playing.size()));
    return idle.steps > 1 && busy.pace(now_) > kLagFactor * rounds * idle.pace(idle.step_time);
  }

  void BenchLaggards() {
    // The one that has played most has the best-known pace.
    const Group* idle = nullptr;
    for (const auto& [index, group] : groups_) {
      if (!group.is_idle || now_ - group.step_time < kGraceSeconds) continue;
      if (idle == nullptr || group.steps > idle->steps) idle = &group;
    }
    for (auto& [index, group] : groups_) {
      if (idle == nullptr || group.dealt.empty() || !Lags(group, *idle)) continue;
      Forfeit(group);
      group.is_benched = true;
    }
  }

  // They arrive as newcomers. The benched are only called when nobody else plays.
  void WakeIdleGroups() {
    if (!dealer_.can_deal()) return;
    const auto is_active = [](const auto& entry) { return !entry.second.is_benched; };
    const bool is_deserted = std::ranges::none_of(groups_, is_active) && now_ - last_step_time_ > kGraceSeconds;
    std::erase_if(groups_, [&](const auto& entry) {
      const bool wakes = entry.second.is_idle && (is_active(entry) || is_deserted);
      if (wakes) pool_.Reset(entry.first);
      if (wakes) last_step_time_ = now_;
      return wakes;
    });
  }

  Stage& stage_;
  EnvironmentPool& pool_;
  const TrialOptions& options_;
  const bool is_remote_;
  Dealer dealer_;
  std::map<int, Group> groups_;
  double now_ = SteadySeconds();
  double last_step_time_ = now_;
  int finished_groups_ = 0;
  int joins_ = 0;
  int departures_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<v1::Episode>> PlayTrial(Stage& stage, const TrialOptions& options,
                                                   absl::FunctionRef<bool()> give_up) {
  return Trial(stage, options).Play(give_up);
}

}  // namespace reprise
