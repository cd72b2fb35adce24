#ifndef REPLAY_SERVER_TABLE_ITEM_RING_H_
#define REPLAY_SERVER_TABLE_ITEM_RING_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "replay_server/table/earlier_items.h"
#include "replay_server/table/run.h"
#include "replay_server/table/sum_tree.h"
#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// A table's items in order of age, in a ring of slots. Keys count up from 0 and are never used again. An item that
// leaves from the middle leaves a hole, until the ring is next rebuilt. Only the arrays that the table's settings need
// are kept, and keys only once they have gaps. Not thread-safe.
class ItemRing {
 public:
  explicit ItemRing(const v1::TableSpec& spec);
  // Takes a new capacity and exponent.
  void Reconfigure(const v1::TableSpec& spec);

  int64_t size() const { return size_; }
  uint64_t first_key() const { return span_ == 0 ? end_key_ : Key(head_); }
  uint64_t end_key() const { return end_key_; }
  // 0 is no limit.
  int32_t max_times_sampled() const { return max_times_sampled_; }
  int64_t total_times_sampled() const { return total_times_sampled_; }

  // The slots from the oldest item to the newest, holes included. They are valid until the next Push or Settle.
  int64_t span() const { return span_; }
  int64_t Slot(int64_t offset) const { return head_ + offset - (head_ + offset < slots() ? 0 : slots()); }
  std::optional<int64_t> Find(uint64_t key) const;
  // Null in a hole.
  Run* Window(int64_t slot) const { return windows_[slot]; }
  uint64_t Key(int64_t slot) const {
    return has_gaps_ ? keys_[slot] : end_key_ - span_ + (slot - head_ + (slot < head_ ? slots() : 0));
  }
  // By slot, and 0 where there is no item. A rank is a priority, but never 0.
  const SumTree& Masses();
  const SumTree& Ranks();

  // With no priority it gets the greatest as of the last Settle.
  void Push(Run* window, std::optional<float> priority);
  // Its key is at least end_key().
  void Push(const Item& item);
  void SkipTo(uint64_t end_key);
  Item Take(int64_t slot);
  void SetPriority(int64_t slot, float priority);
  // Follows each group of changes.
  void Settle();

  // For a table with a limit: takes the item out if that was its last time. These counts are then undone or kept, with
  // no other change between. Keeping them returns the items that were taken out.
  void CountSample(int64_t slot);
  void UndoCounts();
  std::vector<Item> KeepCounts();

  // From Freeze to Thaw, NextFrozen gives the items as they were at the Freeze, oldest first.
  void Freeze() { earlier_ = EarlierItems(end_key_); }
  std::optional<Item> NextFrozen();
  bool IsFrozen(uint64_t key) const { return earlier_.IsUnread(key); }
  // What it returns may take long to free.
  EarlierItems Thaw() { return std::exchange(earlier_, EarlierItems()); }

 private:
  int64_t slots() const { return std::ssize(windows_); }
  // The offset of the first slot whose key is at least `key`, or span().
  int64_t LowerBound(uint64_t key) const;
  Item Get(int64_t slot) const;
  void Fill(int64_t slot, const Item& item);
  // Precedes every change to an item.
  void Preserve(int64_t slot);
  void AllowGaps();
  void MakeRoom();
  void Rebuild();

  const bool has_masses_;
  const bool has_ranks_;
  const int32_t max_times_sampled_;
  int64_t capacity_;
  double exponent_;

  int64_t head_ = 0;
  int64_t span_ = 0;
  int64_t size_ = 0;
  uint64_t end_key_ = 0;
  int64_t total_times_sampled_ = 0;
  bool has_gaps_ = false;
  std::vector<Run*> windows_;
  std::vector<uint64_t> keys_;          // A hole keeps its key.
  std::vector<int32_t> times_sampled_;  // With a limit over 1.
  SumTree masses_;
  SumTree ranks_;
  double default_mass_ = 1;
  float default_priority_ = 1;

  // As they were before the counts.
  std::vector<std::pair<int64_t, Item>> counted_;
  std::pair<int64_t, int64_t> head_and_span_;

  EarlierItems earlier_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_ITEM_RING_H_
