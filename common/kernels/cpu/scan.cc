// The T * B rows go by in blocks that stay in the L2 cache between a product and the gates. A block is several whole
// steps of a small batch, or part of one step of a large one, and has one input projection.
#include "common/kernels/cpu/scan.h"

#include <omp.h>

#include <algorithm>

#include "common/kernels/cpu/flush_denormals.h"
#include "common/kernels/cpu/gates.h"
#include "common/kernels/cpu/matrix.h"
#include "common/kernels/cpu/product.h"

namespace reprise::kernels::cpu {
namespace {

Slopes SlopeRows(const Slopes& slopes, int64_t begin, int64_t count) {
  return {Rows(slopes.input, begin, count), Rows(slopes.recurrent, begin, count), Rows(slopes.forgotten, begin, count),
          Rows(slopes.output, begin, count)};
}

int64_t BlockRows(const Scan& scan) {
  constexpr int64_t kBlockValues = 32 << 10;
  constexpr int64_t kCachedWeights = 256 << 10;
  const int64_t gates = GateCount(scan.cell) * scan.width;
  // Weights that do not stay in the cache should rather be read as seldom as possible.
  const bool cached = gates * (scan.x.columns + scan.width) <= kCachedWeights;
  const int64_t rows = cached ? std::max<int64_t>(kBlockValues / gates, 64) : 512;
  return scan.batch <= rows ? std::min(rows / scan.batch, scan.steps) * scan.batch : rows;
}

struct Workspace {
  explicit Workspace(const Scan& scan, std::byte* base) {
    const auto take = [&](Type type, int64_t rows, int64_t columns) {
      const Matrix matrix{base == nullptr ? nullptr : base + bytes, type, rows, columns};
      bytes += (rows * RowBytes(matrix) + 63) / 64 * 64;
      return matrix;
    };
    const Type type = scan.x.type;
    const int64_t rows = scan.steps * scan.batch, gates = GateCount(scan.cell) * scan.width;
    input = take(Type::kFloat, BlockRows(scan), gates);
    recurrent = take(Type::kFloat, std::min(input.rows, scan.batch), gates);
    h = take(type, scan.keep ? rows : recurrent.rows, scan.width);
    if (!scan.keep) return;
    const bool lstm = scan.cell == Cell::kLstm;
    slopes.input = take(type, rows, gates);
    slopes.recurrent = lstm ? slopes.input : take(type, rows, gates);
    slopes.forgotten = take(type, rows, scan.width);
    slopes.output = take(type, rows, lstm ? scan.width : 0);
    dh = take(Type::kFloat, scan.batch, scan.width);
    dmemory = take(Type::kFloat, scan.batch, scan.width);
  }

  size_t bytes = 0;
  Matrix input;      // A block's input projection.
  Matrix recurrent;  // A step's recurrent projection, or as much of it as is in the block.
  Matrix h;          // What that was projected from: of every row if `keep`.
  Slopes slopes;
  Matrix dh, dmemory;
};

// Calls `gates(step, begin, end)` over the rows, on every thread if there is enough to share.
template <typename Step>
void ShareRows(void (*gates)(const Step&, int64_t, int64_t), const Step& step, int64_t rows, int64_t width) {
  constexpr int64_t kLeastSharedUnits = 4096;
  if (rows * width < kLeastSharedUnits || omp_get_max_threads() == 1) return gates(step, 0, rows);
#pragma omp parallel
  {
    const FlushDenormals flush;
    const int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
    gates(step, rows * thread / threads, rows * (thread + 1) / threads);
  }
}

struct Range {
  int64_t begin, count;
};

void Prefetch(const Slopes& slopes, Range rows, Prefetcher& next) {
  for (const Matrix& matrix : {slopes.input, slopes.forgotten, slopes.output}) next.Add(matrix, rows.begin, rows.count);
  if (slopes.recurrent.data != slopes.input.data) next.Add(slopes.recurrent, rows.begin, rows.count);
}

// Blocks are numbered in the order of their rows.
class Blocks {
 public:
  Blocks(const Scan& scan, int64_t block_rows)
      : block_rows_(block_rows),
        group_rows_(std::max(block_rows, scan.batch)),
        total_rows_(scan.steps * scan.batch),
        per_group_((group_rows_ + block_rows - 1) / block_rows) {}

  int64_t size() const { return (total_rows_ + group_rows_ - 1) / group_rows_ * per_group_; }

  Range operator[](int64_t index) const {
    const int64_t group = index / per_group_ * group_rows_, begin = group + index % per_group_ * block_rows_;
    return {begin, std::min({begin + block_rows_, group + group_rows_, total_rows_}) - begin};
  }

 private:
  int64_t block_rows_, group_rows_, total_rows_, per_group_;
};

}  // namespace

size_t ScanWorkspaceBytes(const Scan& scan) { return Workspace(scan, nullptr).bytes; }

void ScanForward(const Scan& scan) {
  const Workspace work(scan, scan.workspace);
  const Matrix states{scan.final_state, Type::kFloat, scan.batch, StateWidth(scan.cell, scan.width)};
  if (scan.final_state != scan.state) std::copy_n(scan.state, states.rows * states.columns, scan.final_state);
  const Blocks blocks(scan, work.input.rows);
  for (int64_t index = 0; index < blocks.size(); ++index) {
    const Range block = blocks[index];
    Prefetcher next;
    next.Add(scan.x, block.begin + block.count, block.count);
    next.Add(scan.y, block.begin, block.count);
    if (scan.keep) {
      next.Add(work.h, block.begin + block.count, block.count);
      Prefetch(work.slopes, block, next);
    }
    Project(*scan.input, Rows(scan.x, block.begin, block.count), /*relu=*/false, Rows(work.input, 0, block.count),
            next);
    const int64_t count = std::min(block.count, scan.batch);
    for (int64_t row = block.begin; row < block.begin + block.count; row += count) {
      const Matrix h = Rows(work.h, scan.keep ? row : 0, count);
      const Slopes slopes = SlopeRows(work.slopes, row, count);
      const ForwardStep step{.cell = scan.cell,
                             .input = Rows(work.input, row - block.begin, count),
                             .recurrent = Rows(work.recurrent, 0, count),
                             .state = Rows(states, row % scan.batch, count),
                             .y = Rows(scan.y, row, count),
                             .slopes = scan.keep ? &slopes : nullptr};
      BeginStep(scan.first + row, step.state, h);
      Project(*scan.recurrent, h, /*relu=*/false, step.recurrent, next);
      ShareRows(GatesForward, step, count, scan.width);
    }
  }
}

void ScanInputGradient(const Scan& scan, Matrix dy, Matrix dx) {
  const Workspace work(scan, scan.workspace);
  Clear(work.dh);
  Clear(work.dmemory);
  const Blocks blocks(scan, work.input.rows);
  for (int64_t index = blocks.size() - 1; index >= 0; --index) {
    const Range block = blocks[index];
    Prefetcher next;
    if (index > 0) {
      const Range earlier = blocks[index - 1];
      next.Add(dx, earlier.begin, earlier.count);
      next.Add(dy, earlier.begin, earlier.count);
      Prefetch(work.slopes, earlier, next);
    }
    const int64_t count = std::min(block.count, scan.batch);
    for (int64_t row = block.begin + block.count - count; row >= block.begin; row -= count) {
      const BackwardStep step{.cell = scan.cell,
                              .slopes = SlopeRows(work.slopes, row, count),
                              .dy = Rows(dy, row, count),
                              .dh = Rows(work.dh, row % scan.batch, count),
                              .dmemory = Rows(work.dmemory, row % scan.batch, count)};
      ShareRows(GatesBackward, step, count, scan.width);
      if (row < scan.batch) break;
      ProjectBack(*scan.recurrent, step.slopes.recurrent, step.dh, next);
      for (int64_t i = 0; i < count; ++i) {
        if (scan.first[row + i] == 0) continue;
        Clear(Rows(step.dh, i, 1));
        Clear(Rows(step.dmemory, i, 1));
      }
    }
    ProjectBack(*scan.input, Rows(work.slopes.input, block.begin, block.count), Rows(dx, block.begin, block.count),
                next);
  }
}

void ScanWeightGradients(const Scan& scan, LayerGradient input, LayerGradient recurrent) {
  const Workspace work(scan, scan.workspace);
  WeightGradient(scan.x, work.slopes.input, input);
  WeightGradient(work.h, work.slopes.recurrent, recurrent);
}

}  // namespace reprise::kernels::cpu
