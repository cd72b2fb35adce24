#include "replay_server/client/unpacker.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/spec/spec.h"
#include "replay_server/format/bytes.h"

namespace reprise::replay {
namespace {

constexpr int64_t kArrayAlignment = 256;

std::shared_ptr<std::byte> AllocateOnHeap(int64_t bytes) {
  return {static_cast<std::byte*>(std::aligned_alloc(64, bytes)), std::free};
}

absl::Status Malformed() { return absl::DataLossError("a batch's sizes do not add up"); }

}  // namespace

BatchLayout BatchLayout::Of(const v1::TableSpec& table, int64_t items) {
  BatchLayout layout;
  const auto place = [&](int64_t bytes) {
    return std::exchange(layout.bytes,
                         (layout.bytes + bytes + kArrayAlignment - 1) / kArrayAlignment * kArrayAlignment);
  };
  for (const v1::ColumnSpec& column : table.row_columns()) {
    layout.row_columns.push_back(place(items * table.window_rows() * TensorBytes(column.tensor())));
  }
  for (const v1::TensorSpec& column : table.item_columns()) {
    layout.item_columns.push_back(place(items * TensorBytes(column)));
  }
  layout.weights = place(items * int64_t{sizeof(float)});
  return layout;
}

struct Unpacker::Job {
  std::shared_ptr<const v1::SampledBatch> batch;
  Done done;
  std::shared_ptr<std::byte> memory;
  std::vector<ItemStart> starts;  // With one more for the end.
  std::vector<absl::Status> statuses;
  std::atomic<int64_t> next_item = 0;
  std::atomic<int64_t> finished_items = 0;
};

Unpacker::Unpacker(TableFormat format, BatchLayout layout, const SamplerOptions& options)
    : format_(std::move(format)),
      layout_(std::move(layout)),
      items_(options.batch_items),
      threads_(format_.compressed.columns.empty() ? 0 : options.threads),
      slabs_(std::make_shared<SlabPool>(layout_.bytes, options.allocate ? options.allocate : AllocateOnHeap)),
      workers_(threads_) {}

void Unpacker::Unpack(std::shared_ptr<const v1::SampledBatch> batch, Done done) {
  const auto job = std::make_shared<Job>(std::move(batch), std::move(done));
  if (const absl::Status status = Start(*job); !status.ok()) return job->done(status);
  if (threads_ == 0) return job->done(std::move(job->memory));
  for (int thread = 0; thread < threads_; ++thread) {
    workers_.Add([this, job] {
      for (int64_t item = job->next_item++; item < items_; item = job->next_item++) {
        job->statuses[item] = UnpackItem(*job, item);
        if (++job->finished_items < items_) continue;
        const auto failed = std::ranges::find_if_not(job->statuses, &absl::Status::ok);
        failed == job->statuses.end() ? job->done(std::move(job->memory)) : job->done(*failed);
      }
    });
  }
}

absl::Status Unpacker::Start(Job& job) {
  const v1::SampledBatch& batch = *job.batch;
  if (batch.keys_size() != items_ || batch.probabilities_size() != items_ ||
      batch.plain().size() != items_ * format_.PlainItemBytes()) {
    return Malformed();
  }
  if (threads_ > 0) {
    ABSL_RETURN_IF_ERROR(FindItemStarts(job));
  }
  job.memory = slabs_->Take();
  if (job.memory == nullptr) {
    return absl::ResourceExhaustedError(absl::StrCat("there is no memory for a batch of ", layout_.bytes, " bytes"));
  }
  CopyPlain(batch.plain(), job.memory.get());
  return absl::OkStatus();
}

void Unpacker::CopyPlain(const absl::Cord& plain, std::byte* memory) const {
  absl::Cord::CharIterator next = plain.char_begin();
  const auto copy = [&](int64_t offset, size_t bytes) {
    for (char* out = reinterpret_cast<char*>(memory + offset); bytes > 0;) {
      const size_t copied = absl::Cord::ChunkRemaining(next).copy(out, bytes);
      absl::Cord::Advance(&next, copied);
      out += copied;
      bytes -= copied;
    }
  };
  for (const ColumnGroup::Column& column : format_.plain.columns) {
    copy(layout_.row_columns[column.index], items_ * format_.window_rows * column.bytes);
  }
  for (const ColumnGroup::Column& column : format_.item.columns) {
    copy(layout_.item_columns[column.index], items_ * column.bytes);
  }
}

absl::Status Unpacker::FindItemStarts(Job& job) const {
  const v1::SampledBatch& batch = *job.batch;
  const int64_t columns = std::ssize(format_.compressed.columns);
  if (batch.compressed_sizes_size() != batch.run_rows_size() * columns) return Malformed();
  const uint32_t* size = batch.compressed_sizes().data();
  ItemStart next;
  for (int64_t item = 0; item < items_; ++item) {
    job.starts.push_back(next);
    for (int64_t rows = 0; rows < format_.window_rows; ++next.run) {
      // A run that is shared with another table may be longer than this one's window.
      if (next.run == batch.run_rows_size() || batch.run_rows()[next.run] > kMaxItemBytes / format_.compressed.bytes) {
        return Malformed();
      }
      rows += batch.run_rows()[next.run];
      for (int64_t column = 0; column < columns; ++column) next.byte += *size++;
    }
  }
  job.starts.push_back(next);
  job.statuses.resize(items_);
  return next.run == batch.run_rows_size() && next.byte == batch.compressed().size() ? absl::OkStatus() : Malformed();
}

absl::Status Unpacker::UnpackItem(const Job& job, int64_t item) const {
  const v1::SampledBatch& batch = *job.batch;
  const ItemStart start = job.starts[item];
  absl::Cord bytes = batch.compressed().Subcord(start.byte, job.starts[item + 1].byte - start.byte);
  const char* next = bytes.Flatten().data();
  const uint32_t* size = batch.compressed_sizes().data() + start.run * format_.compressed.columns.size();
  thread_local Buffer scratch;
  int64_t end_row = format_.window_rows;
  for (int64_t run = start.run; end_row > 0; end_row -= batch.run_rows()[run++]) {
    const int64_t rows = batch.run_rows()[run];
    for (const ColumnGroup::Column& column : format_.compressed.columns) {
      const std::string_view block(next, *size++);
      next += block.size();
      char* const window = reinterpret_cast<char*>(job.memory.get()) + layout_.row_columns[column.index] +
                           item * format_.window_rows * column.bytes;
      if (rows <= end_row) {
        ABSL_RETURN_IF_ERROR(Decompress(block, rows * column.bytes, window + (end_row - rows) * column.bytes));
        continue;
      }
      // The oldest run starts before the window.
      scratch.Truncate(0);
      char* const whole_run = scratch.Extend(rows * column.bytes);
      ABSL_RETURN_IF_ERROR(Decompress(block, rows * column.bytes, whole_run));
      std::copy_n(whole_run + (rows - end_row) * column.bytes, end_row * column.bytes, window);
    }
  }
  return absl::OkStatus();
}

}  // namespace reprise::replay
