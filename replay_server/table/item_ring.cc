#include "replay_server/table/item_ring.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

namespace reprise::replay {
namespace {

// The rank of priority 0: below every other float32, and above a hole.
constexpr double kLeastRank = 1e-300;
constexpr int64_t kSpareSlots = 64;
// A rebuild stops the table for about 10 ms for each million items. So a large ring that is still filling reserves
// address space, which costs no memory, and grows into it by steps.
constexpr int64_t kLargeSlots = 1 << 20;
constexpr int64_t kReservedSlots = 1 << 26;
constexpr int64_t kStepSlots = 1 << 17;
// Bounds the tries of a uniform pick.
constexpr int64_t kMaxSlotsPerItem = 4;

}  // namespace

ItemRing::ItemRing(const v1::TableSpec& spec)
    : has_masses_(UsesMasses(spec)),
      has_ranks_(UsesRanks(spec)),
      max_times_sampled_(MaxTimesSampled(spec)),
      capacity_(spec.capacity_items()),
      exponent_(spec.priority_exponent()) {}

void ItemRing::Reconfigure(const v1::TableSpec& spec) {
  capacity_ = spec.capacity_items();
  const double old_exponent = std::exchange(exponent_, spec.priority_exponent());
  if (!has_masses_ || exponent_ == old_exponent) return;
  for (int64_t offset = 0; offset < span_; ++offset) {
    const int64_t slot = Slot(offset);
    if (windows_[slot] == nullptr) continue;
    Preserve(slot);
    // Without ranks only masses are kept. Under an exponent of 0 they were all 1, and so they stay.
    const double priority = has_ranks_ ? Get(slot).priority : std::pow(masses_.Get(slot), 1 / old_exponent);
    masses_.Set(slot, std::pow(std::min<double>(priority, std::numeric_limits<float>::max()), exponent_));
  }
}

std::optional<int64_t> ItemRing::Find(uint64_t key) const {
  const int64_t offset = LowerBound(key);
  if (offset == span_) return std::nullopt;
  const int64_t slot = Slot(offset);
  if (Key(slot) != key || (has_gaps_ && windows_[slot] == nullptr)) return std::nullopt;
  return slot;
}

int64_t ItemRing::LowerBound(uint64_t key) const {
  if (key <= first_key()) return 0;
  const auto most = static_cast<int64_t>(std::min<uint64_t>(key - first_key(), span_));
  if (!has_gaps_) return most;
  const auto offsets = std::views::iota(int64_t{0}, most);
  return std::ranges::lower_bound(offsets, key, {}, [&](int64_t offset) { return keys_[Slot(offset)]; }) -
         offsets.begin();
}

const SumTree& ItemRing::Masses() {
  masses_.Refresh();
  return masses_;
}

const SumTree& ItemRing::Ranks() {
  ranks_.Refresh();
  return ranks_;
}

void ItemRing::Push(Run* window, std::optional<float> priority) {
  Push({.key = end_key_,
        .window = window,
        .mass = priority && has_masses_ ? std::pow(*priority, exponent_) : default_mass_,
        .priority = priority.value_or(default_priority_)});
}

void ItemRing::Push(const Item& item) {
  if (item.key != end_key_) SkipTo(item.key);
  if (span_ == slots()) MakeRoom();
  ++end_key_;
  Fill(Slot(span_++), item);
}

void ItemRing::SkipTo(uint64_t end_key) {
  if (end_key != end_key_ && span_ > 0) AllowGaps();
  end_key_ = end_key;
}

Item ItemRing::Take(int64_t slot) {
  Preserve(slot);
  if (slot != head_) AllowGaps();
  const Item item = Get(slot);
  windows_[slot] = nullptr;
  if (has_masses_) masses_.Set(slot, 0);
  if (has_ranks_) ranks_.Set(slot, 0);
  --size_;
  total_times_sampled_ -= item.times_sampled;
  for (; span_ > 0 && windows_[head_] == nullptr; --span_) head_ = Slot(1);
  while (has_gaps_ && span_ > 0 && windows_[Slot(span_ - 1)] == nullptr) --span_;
  return item;
}

void ItemRing::SetPriority(int64_t slot, float priority) {
  Preserve(slot);
  if (has_masses_) masses_.Set(slot, std::pow(priority, exponent_));
  if (has_ranks_) ranks_.Set(slot, std::max<double>(priority, kLeastRank));
}

void ItemRing::Settle() {
  if (span_ > kMaxSlotsPerItem * size_ + kSpareSlots) Rebuild();
  if (has_masses_) default_mass_ = Masses().greatest() > 0 ? masses_.greatest() : 1;
  if (has_ranks_) default_priority_ = Ranks().greatest() > kLeastRank ? static_cast<float>(ranks_.greatest()) : 1;
}

void ItemRing::CountSample(int64_t slot) {
  if (counted_.empty()) head_and_span_ = {head_, span_};
  if (counted_.emplace_back(slot, Get(slot)).second.times_sampled + 1 == max_times_sampled_) {
    Take(slot);
    return;
  }
  Preserve(slot);
  ++times_sampled_[slot];
  ++total_times_sampled_;
}

void ItemRing::UndoCounts() {
  for (const auto& [slot, item] : std::views::reverse(counted_)) {
    if (windows_[slot] == nullptr) {
      Fill(slot, item);
    } else {
      --times_sampled_[slot];
      --total_times_sampled_;
    }
  }
  if (!counted_.empty()) std::tie(head_, span_) = head_and_span_;
  counted_.clear();
}

std::vector<Item> ItemRing::KeepCounts() {
  std::vector<Item> spent;
  for (const auto& [slot, item] : counted_) {
    if (item.times_sampled + 1 == max_times_sampled_) spent.push_back(item);
  }
  counted_.clear();
  return spent;
}

std::optional<Item> ItemRing::NextFrozen() {
  for (int64_t offset = LowerBound(earlier_.next_key()); offset < span_; ++offset) {
    const int64_t slot = Slot(offset);
    if (Key(slot) >= earlier_.next_copy_key()) break;
    if (windows_[slot] != nullptr) return earlier_.Read(Get(slot));
  }
  return earlier_.Read(std::nullopt);
}

Item ItemRing::Get(int64_t slot) const {
  return {.key = Key(slot),
          .window = windows_[slot],
          .mass = has_masses_ ? masses_.Get(slot) : 0,
          .priority = has_ranks_ ? static_cast<float>(ranks_.Get(slot)) : 0,
          .times_sampled = max_times_sampled_ > 1 ? times_sampled_[slot] : 0};
}

void ItemRing::Fill(int64_t slot, const Item& item) {
  windows_[slot] = item.window;
  if (has_gaps_) keys_[slot] = item.key;
  if (has_masses_) masses_.Set(slot, item.mass);
  if (has_ranks_) ranks_.Set(slot, std::max<double>(item.priority, kLeastRank));
  if (max_times_sampled_ > 1) times_sampled_[slot] = item.times_sampled;
  ++size_;
  total_times_sampled_ += item.times_sampled;
}

void ItemRing::Preserve(int64_t slot) {
  if (earlier_.IsUnread(Key(slot))) earlier_.Keep(Get(slot));
}

void ItemRing::AllowGaps() {
  if (has_gaps_) return;
  keys_.resize(slots());
  for (int64_t offset = 0; offset < span_; ++offset) keys_[Slot(offset)] = Key(Slot(offset));
  has_gaps_ = true;
}

void ItemRing::MakeRoom() {
  const int64_t reserved = static_cast<int64_t>(windows_.capacity()) - SumTree::kFanOut;
  if (head_ != 0 || has_gaps_ || slots() >= reserved) return Rebuild();
  windows_.resize(std::min(slots() + kStepSlots, reserved));
  if (has_masses_) masses_.Grow(slots());
  if (has_ranks_) ranks_.Grow(slots());
  if (max_times_sampled_ > 1) times_sampled_.resize(slots());
}

void ItemRing::Rebuild() {
  // By half rather than double, to stay within kItemOverheadBytes. A ring without gaps needs no slot to spare.
  int64_t new_slots = size_ + size_ / 2 + kSpareSlots;
  if (!has_gaps_ && size_ < capacity_) new_slots = std::min(new_slots, capacity_);
  const bool filling = head_ == 0 && !has_gaps_ && size_ >= kLargeSlots;
  const int64_t reserved = std::max(new_slots, filling ? std::min(capacity_, kReservedSlots) : 0);
  const auto pack = [&](const auto& value_in) {
    std::vector<decltype(value_in(0))> packed;
    packed.reserve(reserved + SumTree::kFanOut);  // A tree pads its leaves.
    for (int64_t offset = 0; offset < span_; ++offset) {
      if (!has_gaps_ || windows_[Slot(offset)] != nullptr) packed.push_back(value_in(Slot(offset)));
    }
    packed.resize(new_slots);
    return packed;
  };
  if (has_gaps_) keys_ = pack([&](int64_t slot) { return keys_[slot]; });
  if (has_masses_) masses_ = SumTree(pack([&](int64_t slot) { return masses_.Get(slot); }));
  if (has_ranks_) ranks_ = SumTree(pack([&](int64_t slot) { return ranks_.Get(slot); }));
  if (max_times_sampled_ > 1) times_sampled_ = pack([&](int64_t slot) { return times_sampled_[slot]; });
  windows_ = pack([&](int64_t slot) { return windows_[slot]; });
  head_ = 0;
  span_ = size_;
}

}  // namespace reprise::replay
