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
  // For a table that already holds `items`.
  Limiter(const v1::LimiterSpec& spec, int64_t items)
      : ratio_(spec.samples_per_insert()),
        slack_(spec.slack_items()),
        missing_items_(std::max<int64_t>(spec.min_items() - items, 0)) {}

  bool AdmitsInsert() const { return ratio_ == 0 || Lead() <= slack_; }
  // 0 if a sample is admitted.
  int64_t InsertsWanted() const {
    if (missing_items_ > 0 || ratio_ == 0 || Lead() >= -slack_) return missing_items_;
    return static_cast<int64_t>(std::clamp(std::ceil((-slack_ - Lead()) / ratio_), 1.0, 1e18));
  }

  void Inserted(int64_t items) {
    const int64_t uncounted = std::min(items, missing_items_);
    missing_items_ -= uncounted;
    inserted_ += items - uncounted;
  }
  void Sampled(int64_t items) { sampled_ += items; }
  // The table can hold no more, so min_items is out of reach.
  void TableFilled() { missing_items_ = 0; }

 private:
  // How many samples the inserts are ahead.
  double Lead() const { return static_cast<double>(inserted_) * ratio_ - static_cast<double>(sampled_); }

  double ratio_;
  double slack_;
  int64_t missing_items_;
  int64_t inserted_ = 0;
  int64_t sampled_ = 0;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_TABLE_LIMITER_H_
