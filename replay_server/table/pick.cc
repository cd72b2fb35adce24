#include "replay_server/table/pick.h"

#include <algorithm>
#include <utility>

namespace reprise::replay {
namespace {

std::vector<int64_t> PickByMass(int64_t count, const SumTree& masses, std::mt19937_64& random) {
  std::vector<double> targets(count);
  for (double& target : targets) target = static_cast<double>(random() >> 11) * 0x1p-53 * masses.total();
  return masses.Find(std::move(targets));
}

int64_t PickUniformly(const ItemRing& items, std::mt19937_64& random) {
  while (true) {
    const int64_t slot = items.Slot(static_cast<int64_t>(random() % items.span()));
    if (items.span() == items.size() || items.Window(slot) != nullptr) return slot;
  }
}

}  // namespace

int64_t Pick(v1::Selector selector, ItemRing& items, std::mt19937_64& random) {
  switch (selector) {
    case v1::SELECTOR_FIFO:
      return items.Slot(0);
    case v1::SELECTOR_LIFO:
      return items.Slot(items.span() - 1);
    case v1::SELECTOR_HIGHEST_PRIORITY:
      return items.Ranks().FindGreatest(items.Slot(0));
    case v1::SELECTOR_LOWEST_PRIORITY:
      return items.Ranks().FindLeast(items.Slot(0));
    case v1::SELECTOR_PRIORITIZED:
      return items.Masses().total() > 0 ? PickByMass(1, items.Masses(), random)[0] : PickUniformly(items, random);
    default:
      return PickUniformly(items, random);
  }
}

std::vector<Run*> PickBatch(v1::Selector selector, int64_t count, ItemRing& items, std::mt19937_64& random,
                            v1::SampledBatch& batch) {
  const SumTree& masses = items.Masses();
  const bool prioritized = selector == v1::SELECTOR_PRIORITIZED;
  const bool by_mass = prioritized && masses.total() > 0;
  const double total = by_mass ? masses.total() : static_cast<double>(items.size());
  const double least = by_mass ? masses.least_positive() : 1;
  batch.set_table_mass(prioritized ? masses.total() : total);
  batch.set_table_items(items.size());
  batch.set_least_probability(least / total);

  std::vector<Run*> windows;
  windows.reserve(count);
  const auto add = [&](int64_t slot) {
    windows.push_back(items.Window(slot));
    batch.add_keys(items.Key(slot));
    // An item of mass 0 is picked when the batch has spent all others.
    batch.add_probabilities((by_mass ? std::max(masses.Get(slot), least) : 1) / total);
  };
  const bool limited = items.max_times_sampled() > 0;
  if (by_mass && !limited) {  // Together, so that their cache misses overlap.
    std::ranges::for_each(PickByMass(count, masses, random), add);
    return windows;
  }
  for (int64_t i = 0; i < count; ++i) {
    const int64_t slot = Pick(selector, items, random);
    add(slot);
    if (limited) items.CountSample(slot);
  }
  return windows;
}

}  // namespace reprise::replay
