#ifndef REPLAY_SERVER_TABLE_LIMITER_H_
#define REPLAY_SERVER_TABLE_LIMITER_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

// Decides whether inserts and samples may go on. At least one of them always may, whatever their sizes, since an
// admitted block or batch may overshoot the slack. Not thread-safe.
class Limiter {
 public:
  struct Counts {
    int64_t missing_items = 0;
    int64_t inserted = 0;
    int64_t sampled = 0;
  };

  Limiter(const v1::LimiterSpec& spec, Counts counts)
      : ratio_(spec.samples_per_insert()), slack_(spec.slack_items()), counts_(counts) {}
  // Afresh, for a table that already holds `items`.
  Limiter(const v1::LimiterSpec& spec, int64_t items)
      : Limiter(spec, Counts{.missing_items = std::max<int64_t>(spec.min_items() - items, 0)}) {}

  const Counts& counts() const { return counts_; }

  bool AdmitsInsert() const { return ratio_ == 0 || Lead() <= slack_; }
  // 0 if a sample is admitted.
  int64_t InsertsWanted() const {
    if (counts_.missing_items > 0 || ratio_ == 0 || Lead() >= -slack_) return counts_.missing_items;
    return static_cast<int64_t>(std::clamp(std::ceil((-slack_ - Lead()) / ratio_), 1.0, 1e18));
  }

  void Inserted(int64_t items) {
    const int64_t uncounted = std::min(items, counts_.missing_items);
    counts_.missing_items -= uncounted;
    counts_.inserted += items - uncounted;
  }
  void Sampled(int64_t items) { counts_.sampled += items; }
  // The table can hold no more, so min_items is out of reach.
  void TableFilled() { counts_.missing_items = 0; }

 private:
  // How many samples the inserts are ahead.
  double Lead() const { return static_cast<double>(counts_.inserted) * ratio_ - static_cast<double>(counts_.sampled); }

  double ratio_;
  double slack_;
  Counts counts_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_LIMITER_H_
