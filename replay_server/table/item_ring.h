#ifndef REPLAY_SERVER_TABLE_ITEM_RING_H_
#define REPLAY_SERVER_TABLE_ITEM_RING_H_

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "replay_server/table/run.h"
#include "replay_server/table/sum_tree.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// A table's items in order of age, with their priorities, and the drawing of them. Keys count up from 0 and are never
// used again. Not thread-safe.
class ItemRing {
 public:
  explicit ItemRing(const v1::TableSpec& spec);
  // Takes a new capacity, exponent and seed.
  void Reconfigure(const v1::TableSpec& spec);

  int64_t size() const { return static_cast<int64_t>(end_key_ - first_key_); }
  uint64_t first_key() const { return first_key_; }
  uint64_t end_key() const { return end_key_; }

  // With no priority it gets the greatest as of the last Refresh.
  void Push(Run* window, std::optional<float> priority);
  Run* PopOldest();
  // Ignores a key that is not here.
  void SetPriority(uint64_t key, float priority);
  // Must follow the changes above before the next Draw.
  void Refresh();

  // Returns the windows, and fills in the batch's keys and probabilities. It removes nothing. The ring must not be
  // empty, and a FIFO one must have `count` items.
  std::vector<Run*> Draw(int64_t count, v1::SampledBatch& batch);

 private:
  bool prioritized() const { return selector_ == v1::SELECTOR_PRIORITIZED; }
  int64_t Slot(uint64_t key) const { return static_cast<int64_t>(key % windows_.size()); }
  void Grow();
  std::vector<int64_t> DrawSlots(int64_t count, bool by_mass);

  const v1::Selector selector_;
  int64_t capacity_ = 0;
  double exponent_;
  std::mt19937_64 random_;
  uint64_t first_key_ = 0;
  uint64_t end_key_ = 0;
  std::vector<Run*> windows_;  // By slot.
  SumTree masses_;             // By slot, and 0 in a free one. Empty unless prioritised.
  double default_mass_ = 1;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_ITEM_RING_H_
