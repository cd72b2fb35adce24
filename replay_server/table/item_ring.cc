#include "replay_server/table/item_ring.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace reprise::replay {

ItemRing::ItemRing(const v1::TableSpec& spec) : selector_(spec.selector()), exponent_(spec.priority_exponent()) {
  Reconfigure(spec);
}

void ItemRing::Reconfigure(const v1::TableSpec& spec) {
  capacity_ = spec.capacity_items();
  random_.seed(spec.seed());
  const double old_exponent = std::exchange(exponent_, spec.priority_exponent());
  if (!prioritized() || exponent_ == old_exponent) return;
  // Only masses are kept. Under an exponent of 0 they were all 1, and so they stay.
  for (uint64_t key = first_key_; key < end_key_; ++key) {
    const double priority = std::pow(masses_.Get(Slot(key)), 1 / old_exponent);
    masses_.Set(Slot(key), std::pow(std::min<double>(priority, std::numeric_limits<float>::max()), exponent_));
  }
  Refresh();
}

void ItemRing::Push(Run* window, std::optional<float> priority) {
  if (size() == std::ssize(windows_)) Grow();
  const int64_t slot = Slot(end_key_++);
  windows_[slot] = window;
  if (prioritized()) masses_.Set(slot, priority ? std::pow(*priority, exponent_) : default_mass_);
}

Run* ItemRing::PopOldest() {
  const int64_t slot = Slot(first_key_++);
  if (prioritized()) masses_.Set(slot, 0);
  return windows_[slot];
}

void ItemRing::SetPriority(uint64_t key, float priority) {
  if (prioritized() && key >= first_key_ && key < end_key_) masses_.Set(Slot(key), std::pow(priority, exponent_));
}

void ItemRing::Refresh() {
  masses_.Refresh();
  default_mass_ = masses_.greatest() > 0 ? masses_.greatest() : 1;
}

void ItemRing::Grow() {
  // By half rather than double, to stay within kItemOverheadBytes. Only a FIFO table grows past its capacity.
  int64_t slots = size() + size() / 2 + 64;
  if (size() < capacity_) slots = std::min(slots, capacity_);
  std::vector<Run*> windows(slots);
  std::vector<double> masses(prioritized() ? slots : 0);
  for (uint64_t key = first_key_; key < end_key_; ++key) {
    windows[key % slots] = windows_[Slot(key)];
    if (prioritized()) masses[key % slots] = masses_.Get(Slot(key));
  }
  windows_ = std::move(windows);
  masses_ = SumTree(std::move(masses));
}

std::vector<int64_t> ItemRing::DrawSlots(int64_t count, bool by_mass) {
  if (by_mass) {
    std::vector<double> targets(count);
    for (double& target : targets) target = static_cast<double>(random_() >> 11) * 0x1p-53 * masses_.total();
    return masses_.Find(std::move(targets));
  }
  std::vector<int64_t> slots(count);
  for (int64_t i = 0; i < count; ++i) {
    slots[i] = Slot(first_key_ + (selector_ == v1::SELECTOR_FIFO ? i : random_() % size()));
  }
  return slots;
}

std::vector<Run*> ItemRing::Draw(int64_t count, v1::SampledBatch& batch) {
  const bool by_mass = masses_.total() > 0;
  const double total = by_mass ? masses_.total() : static_cast<double>(size());
  batch.set_table_mass(prioritized() ? masses_.total() : total);
  batch.set_table_items(size());
  batch.set_least_probability((by_mass ? masses_.least_positive() : 1) / total);
  const int64_t first_slot = Slot(first_key_);
  std::vector<Run*> windows;
  windows.reserve(count);
  for (const int64_t slot : DrawSlots(count, by_mass)) {
    windows.push_back(windows_[slot]);
    batch.add_keys(first_key_ + slot - first_slot + (slot < first_slot ? windows_.size() : 0));
    batch.add_probabilities((by_mass ? masses_.Get(slot) : 1) / total);
  }
  return windows;
}

}  // namespace reprise::replay
