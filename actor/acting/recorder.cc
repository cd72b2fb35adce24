#include "actor/acting/recorder.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "actor/acting/tape.h"
#include "common/base/status.h"
#include "common/spec/spec.h"

namespace reprise {
namespace {

// Where each of the tape's columns lies, [N, A, ...], at one step.
class Columns {
 public:
  Columns(const ModelPlan& plan, const Player& player)
      : plan_(plan),
        player_(player),
        agents_(player.seats().size()),
        versions_(agents_.size()),
        pointers_(plan.tape.columns.size()) {
    for (size_t slot = 0; slot < agents_.size(); ++slot)
      agents_[slot] = static_cast<int32_t>(slot % plan.spec.agent_count());
  }

  absl::Span<const void* const> Of(const Timestep& step, const uint8_t* present, int64_t updates) {
    const TapeLayout& layout = plan_.tape;
    pointers_[kLegalColumn] = step.legal.data();
    pointers_[kPresentColumn] = present;
    pointers_[kFirstColumn] = player_.first().data();
    pointers_[kStandingColumn] = step.standing.data();
    pointers_[kPreviousActionColumn] = player_.previous_choices().data();
    pointers_[kActionColumn] = player_.choices().data();
    pointers_[kRewardColumn] = step.reward.data();
    for (int key = 0; key < plan_.spec.observations_size(); ++key) {
      pointers_[kObservationColumn + key] = step.observations[key].data();
    }
    if (layout.state != TapeLayout::kNone) pointers_[layout.state] = step.observations.back().data();
    if (layout.agent != TapeLayout::kNone) pointers_[layout.agent] = agents_.data();
    if (layout.version != TapeLayout::kNone) {
      std::ranges::fill(versions_, static_cast<uint32_t>(updates));
      pointers_[layout.version] = versions_.data();
      pointers_[layout.log_probability] = player_.log_probabilities().data();
    }
    return pointers_;
  }

 private:
  const ModelPlan& plan_;
  const Player& player_;
  std::vector<int32_t> agents_;
  std::vector<uint32_t> versions_;
  std::vector<const void*> pointers_;
};

// A stream for each copy, and a row for each step.
class JointRecorder : public Recorder {
 public:
  JointRecorder(replay::Writer& writer, const Stage& stage, const Player& player)
      : player_(player),
        slots_(static_cast<int>(player.seats().size())),
        columns_(stage.plan(), player),
        tape_(writer, stage.plan().tape, WindowShape::Of(stage.config), slots_ / stage.plan().tape.slots,
              stage.plan().StateWidth()),
        present_(slots_),
        rewards_(slots_) {}

  absl::Status BeforeChoice(const Timestep& step) override {
    const absl::Span<const int32_t> seats = player_.seats();
    for (int slot = 0; slot < slots_; ++slot) {
      const bool is_trained = seats[slot] == Performer::kTrained;
      present_[slot] = is_trained ? step.present[slot] : 0;
      rewards_[slot] = is_trained ? step.reward[slot] : 0;
    }
    ABSL_RETURN_IF_ERROR(tape_.Reward(rewards_.data()));
    float* state = tape_.StateToFill();
    return state == nullptr ? absl::OkStatus() : player_.policy().ReadState(0, slots_, state);
  }

  absl::Status AfterChoice(const Timestep& step, int64_t updates) override {
    tape_.Write(columns_.Of(step, present_.data(), updates));
    return absl::OkStatus();
  }

  absl::Status Close() override { return tape_.Close(); }
  int64_t TakeItemCount() override { return tape_.TakeItemCount(); }

 private:
  const Player& player_;
  const int slots_;
  Columns columns_;
  Tape tape_;
  std::vector<uint8_t> present_;
  std::vector<float> rewards_;
};

// A stream for each seat of each copy, with a row for each of its own turns and one for its end.
class TurnRecorder : public Recorder {
 public:
  TurnRecorder(replay::Writer& writer, const Stage& stage, const Player& player)
      : player_(player), columns_(stage.plan(), player), seats_(player.seats().size()) {
    const ModelPlan& plan = stage.plan();
    // One agent's streams are opened in a row, so that they spread over the shards and a batch has all agents.
    const size_t agents = plan.spec.agent_count();
    for (size_t agent = 0; agent < agents; ++agent) {
      for (size_t slot = agent; slot < seats_.size(); slot += agents) {
        seats_[slot].tape =
            std::make_unique<Tape>(writer, plan.tape, WindowShape::Of(stage.config), 1, plan.StateWidth());
      }
    }
    for (const v1::TensorSpec& column : plan.tape.columns) slot_bytes_.push_back(TensorBytes(column));
    row_.resize(slot_bytes_.size());
  }

  absl::Status BeforeChoice(const Timestep& step) override {
    with_rows_.clear();
    for (int slot = 0; slot < std::ssize(seats_); ++slot) {
      if (player_.seats()[slot] != Performer::kTrained) continue;
      Seat& seat = seats_[slot];
      seat.unassigned_reward += step.reward[slot];
      if (!step.present[slot] || step.standing[slot] == v1::STANDING_WAITING) continue;
      with_rows_.push_back(slot);
      ABSL_RETURN_IF_ERROR(CompleteRow(seat));
      if (float* state = seat.tape->StateToFill()) ABSL_RETURN_IF_ERROR(player_.policy().ReadState(slot, 1, state));
    }
    return absl::OkStatus();
  }

  absl::Status AfterChoice(const Timestep& step, int64_t updates) override {
    const absl::Span<const void* const> all = columns_.Of(step, step.present.data(), updates);
    for (const int slot : with_rows_) {
      for (size_t i = 0; i < row_.size(); ++i) row_[i] = static_cast<const std::byte*>(all[i]) + slot * slot_bytes_[i];
      seats_[slot].tape->Write(row_);
    }
    // The last row of a seat that ends early stays open until here, so that no later pay reaches its next episode.
    const absl::Span<const uint8_t> running = player_.running();
    const size_t agents = seats_.size() / running.size();
    for (size_t copy = 0; copy < running.size(); ++copy) {
      if (running[copy]) continue;
      for (Seat& seat : absl::MakeSpan(seats_).subspan(copy * agents, agents)) {
        seat.tape->Truncate();  // If the step limit came while it was waiting.
        ABSL_RETURN_IF_ERROR(CompleteRow(seat));
        seat.unassigned_reward = 0;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Close() override {
    for (Seat& seat : seats_) {
      ABSL_RETURN_IF_ERROR(seat.tape->Close());
      item_count_ += seat.tape->TakeItemCount();
    }
    return absl::OkStatus();
  }

  int64_t TakeItemCount() override { return std::exchange(item_count_, 0); }

 private:
  struct Seat {
    std::unique_ptr<Tape> tape;
    // Paid since its last action. What is paid before its first goes to that.
    float unassigned_reward = 0;
  };

  absl::Status CompleteRow(Seat& seat) {
    if (!seat.tape->has_open_row()) return absl::OkStatus();
    const float reward = std::exchange(seat.unassigned_reward, 0);
    ABSL_RETURN_IF_ERROR(seat.tape->Reward(&reward));
    item_count_ += seat.tape->TakeItemCount();
    return absl::OkStatus();
  }

  const Player& player_;
  Columns columns_;
  std::vector<Seat> seats_;
  std::vector<int64_t> slot_bytes_;
  std::vector<int> with_rows_;
  std::vector<const void*> row_;
  int64_t item_count_ = 0;
};

}  // namespace

std::unique_ptr<Recorder> Recorder::Create(replay::Writer& writer, const Stage& stage, const Player& player) {
  if (stage.plan().spec.turn_based()) return std::make_unique<TurnRecorder>(writer, stage, player);
  return std::make_unique<JointRecorder>(writer, stage, player);
}

}  // namespace reprise
