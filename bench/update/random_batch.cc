#include "bench/update/random_batch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <type_traits>
#include <vector>

#include "common/kernels/portable/distributions.h"
#include "common/kernels/portable/tape_view.h"
#include "common/spec/agents.h"
#include "common/spec/spec.h"
#include "common/spec/tape_layout.h"
#include "learner/update/table.h"

namespace reprise {
namespace {

class RandomPlayer {
 public:
  RandomPlayer(const ModelPlan& plan, const RandomPlay& play, const HostBatch& batch)
      : plan_(plan),
        play_(play),
        batch_(batch),
        slots_(plan.tape.slots),
        words_(ActionWords(plan.spec)),
        mask_width_(MaskWidth(plan.spec)),
        random_(play.seed) {}

  void Fill() {
    for (int64_t item = 0; item < batch_.items; ++item) PlayWindow(item);
    const int64_t rows = batch_.items * batch_.rows;
    for (int key = 0; key < plan_.spec.observations_size(); ++key) {
      FillObservations(plan_.spec.observations(key), kObservationColumn + key, rows * slots_);
    }
    if (plan_.tape.state != TapeLayout::kNone) FillObservations(plan_.spec.state(), plan_.tape.state, rows);
    if (plan_.StateWidth() > 0) {
      std::generate_n(batch_.states(), batch_.items * slots_ * plan_.StateWidth(), [&] { return Uniform() - 0.5F; });
    }
    std::generate_n(batch_.weights(), batch_.items, [&] { return Uniform(); });
  }

 private:
  enum Phase { kAway, kPlaying, kGone };

  float Uniform() { return std::uniform_real_distribution<float>()(random_); }

  void PlayWindow(int64_t item) {
    const std::vector<int32_t>& seats = plan_.networks[item % plan_.networks.size()].agents;
    const int32_t seat = seats[random_() % seats.size()];
    // A window may start in the middle of an episode.
    std::vector<Phase> phases(slots_, kPlaying);
    for (int64_t row = item * batch_.rows; row < (item + 1) * batch_.rows; ++row) {
      const bool ends = Uniform() < play_.end_rate;
      const auto version = static_cast<uint32_t>(play_.updates - random_() % (play_.most_lag + 1));
      for (int slot = 0; slot < slots_; ++slot) {
        const int64_t at = row * slots_ + slot;
        const int32_t agent = plan_.spec.turn_based() ? seat : slot;
        if (plan_.tape.agent != TapeLayout::kNone) batch_.Column<int32_t>(plan_.tape.agent)[at] = agent;
        if (plan_.tape.version != TapeLayout::kNone) batch_.Column<uint32_t>(plan_.tape.version)[at] = version;
        const bool has_acted = phases[slot] == kPlaying;
        batch_.Column<uint8_t>(kFirstColumn)[at] = has_acted ? 0 : 1;
        for (int64_t word = at * words_; word < (at + 1) * words_; ++word) {
          batch_.Column<int32_t>(kPreviousActionColumn)[word] =
              has_acted && row % batch_.rows > 0 ? batch_.Column<int32_t>(kActionColumn)[word - slots_ * words_]
                                                 : kNoAction;
        }
        phases[slot] = PlaySlot(at, agent, phases[slot], ends);
      }
      if (std::ranges::count(phases, kPlaying) == 0) std::ranges::fill(phases, kAway);
    }
  }

  Phase PlaySlot(int64_t at, int32_t agent, Phase phase, bool ends) {
    const int network = plan_.network_of[agent];
    if (network == ModelPlan::kNoNetwork || phase == kGone) return kGone;
    if (phase == kAway && Uniform() < play_.late_rate) return kAway;
    const bool leaves = ends || Uniform() < play_.leave_rate;
    if (leaves && !ends && random_() % 3 == 0) return kGone;  // With no last observation.
    const v1::Standing end = random_() % 2 == 0 ? v1::STANDING_TERMINATED : v1::STANDING_TRUNCATED;
    batch_.Column<uint8_t>(kPresentColumn)[at] = 1;
    batch_.Column<uint8_t>(kStandingColumn)[at] = leaves ? end : v1::STANDING_RUNNING;
    batch_.Column<float>(kRewardColumn)[at] = leaves ? 0 : 2 * Uniform() - 1;
    const float log_probability = Act(at, plan_.networks[network].actions) + Uniform() - 0.5F;
    if (plan_.tape.log_probability != TapeLayout::kNone) {
      batch_.Column<float>(plan_.tape.log_probability)[at] = log_probability;
    }
    return leaves ? kGone : kPlaying;
  }

  // Writes a mask and an action, and returns its log-probability.
  float Act(int64_t at, const v1::ActionSpec& actions) {
    int32_t* word = batch_.Column<int32_t>(kActionColumn) + at * words_;
    uint8_t* legal = batch_.Column<uint8_t>(kLegalColumn) + at * mask_width_;
    float log_probability = 0;
    for (int i = 0; i < actions.lows_size(); ++i) {
      const float value = 2 * Uniform() - 1;
      *word++ = std::bit_cast<int32_t>(value);
      log_probability += kernels::Gaussian(0, 0).LogDensity(value);
    }
    for (const int32_t count : actions.choices()) {
      std::generate_n(legal, count, [&] { return random_() % 4 != 0 ? 1 : 0; });
      *word = static_cast<int32_t>(random_() % count);
      legal[*word++] = 1;
      log_probability -= std::log(static_cast<float>(std::count(legal, legal + count, 1)));
      legal += count;
    }
    return log_probability;
  }

  void FillObservations(const v1::ObservationSpec& spec, int column, int64_t observations) {
    const int64_t elements = ElementCount(spec.tensor());
    const int levels = spec.tensor().data_type() == v1::DATA_TYPE_BOOL ? 2 : (IsImage(spec) ? 256 : 5);
    std::normal_distribution<float> normal;
    kernels::WithElements(nullptr, static_cast<kernels::Element>(spec.tensor().data_type()), [&]<typename T>(const T*) {
      T* values = batch_.Column<T>(column);
      for (int64_t i = 0; i < observations * elements; ++i) {
        const int count = spec.categories().empty() ? levels : spec.categories(static_cast<int>(i % elements));
        values[i] = std::is_floating_point_v<T> ? static_cast<T>(normal(random_)) : static_cast<T>(random_() % count);
      }
    });
  }

  const ModelPlan& plan_;
  const RandomPlay& play_;
  const HostBatch& batch_;
  const int64_t slots_;
  const int64_t words_;
  const int64_t mask_width_;
  std::mt19937_64 random_;
};

}  // namespace

HostBatch::HostBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater)
    : items(BatchItems(config)),
      rows(WindowShape::Of(config).rows),
      layout(replay::BatchLayout::Of(ShardTable(config, plan), items)),
      memory(updater.AllocateBatch(layout.bytes)) {
  std::fill_n(memory.get(), layout.bytes, std::byte{0});
}

HostBatch RandomBatch(const v1::RunConfig& config, const ModelPlan& plan, const Updater& updater,
                      const RandomPlay& play) {
  HostBatch batch(config, plan, updater);
  RandomPlayer(plan, play, batch).Fill();
  return batch;
}

}  // namespace reprise
