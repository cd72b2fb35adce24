// The data of the replay cases. bench/peers/reverb_replay.py makes the same.
#ifndef BENCH_REPLAY_WORKLOAD_H_
#define BENCH_REPLAY_WORKLOAD_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "reprise/v1/replay.pb.h"

namespace reprise::replay {

struct Workload {
  std::string_view name;
  int window_rows;
  int period_rows;
  int batch_items;
  int64_t stored_items;  // While it is sampled.
  bool pixels;
};

inline constexpr Workload kWorkloads[] = {
    {"transitions", 2, 1, 256, 200'000, false},
    {"sequences", 80, 40, 64, 150'000, false},
    {"pixels", 120, 40, 64, 20'000, true},
};

// A loop of rows: an observation of 16 floats or an 84 x 84 frame, 4 legal flags, a standing, an action and a reward.
class RecordedRows {
 public:
  static constexpr int64_t kRows = 4000;

  explicit RecordedRows(const Workload& workload);

  const v1::TableSpec& table() const { return table_; }
  // Points each of `columns` at that row.
  void Find(int64_t row, std::vector<const void*>& columns) const {
    for (size_t i = 0; i < columns_.size(); ++i) columns[i] = columns_[i].data() + row * row_bytes_[i];
  }

 private:
  template <typename Element>
  void AddColumn(const v1::TensorSpec& tensor, const std::vector<Element>& values);

  v1::TableSpec table_;
  std::vector<std::vector<char>> columns_;
  std::vector<int64_t> row_bytes_;
};

}  // namespace reprise::replay

#endif  // BENCH_REPLAY_WORKLOAD_H_
