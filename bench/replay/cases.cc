#include "bench/replay/cases.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "common/base/status.h"
#include "common/process/private_folder.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/tables.h"
#include "replay_server/client/writer.h"
#include "tests/replay_server/shard_process.h"

namespace reprise::replay {
namespace {

constexpr absl::Duration kTimeout = absl::Minutes(5);
constexpr absl::Duration kMeasuredTime = absl::Seconds(3);
constexpr int64_t kSnapshotBytes = int64_t{2} << 30;

// Writes one stream, as the tape does.
class Feeder {
 public:
  Feeder(const Workload& workload, const RecordedRows& recorded)
      : workload_(workload), recorded_(recorded), columns_(recorded.table().row_columns_size()) {}

  absl::Status Connect(const std::string& address) {
    ABSL_ASSIGN_OR_RETURN(writer_, Writer::Connect({.addresses = {address}, .table = recorded_.table().name()}));
    stream_ = writer_->OpenStream();
    return absl::OkStatus();
  }

  absl::Status Add(int64_t items) {
    for (; items > 0; --items) {
      const int run_rows = rows_ == 0 ? workload_.window_rows : workload_.period_rows;
      recorded_.Find(rows_ % RecordedRows::kRows, columns_);
      writer_->Append(stream_, run_rows, columns_);
      rows_ += run_rows;
      ABSL_RETURN_IF_ERROR(writer_->AddItem(stream_, {}));
      ABSL_RETURN_IF_ERROR(writer_->WaitForRoom(kTimeout));
    }
    return absl::OkStatus();
  }

  absl::Status Store(int64_t items) {
    ABSL_RETURN_IF_ERROR(Add(items));
    return writer_->Flush(kTimeout);
  }

  int64_t rows() const { return rows_; }

 private:
  const Workload& workload_;
  const RecordedRows& recorded_;
  std::vector<const void*> columns_;
  std::unique_ptr<Writer> writer_;
  int stream_ = 0;
  int64_t rows_ = 0;
};

// Samples, and writes random priorities back.
class Reader {
 public:
  absl::Status Connect(const Workload& workload, const std::string& address, int prefetch_batches) {
    priorities_.resize(workload.batch_items);
    ABSL_ASSIGN_OR_RETURN(sampler_,
                          Sampler::Connect({.addresses = {address},
                                            .table = std::string(workload.name),
                                            .batch_items = workload.batch_items,
                                            .prefetch_batches = prefetch_batches,
                                            .threads = static_cast<int>(std::thread::hardware_concurrency())}));
    return sampler_->Next(kTimeout).status();
  }

  absl::Status ReadBatch() {
    ABSL_ASSIGN_OR_RETURN(const Batch batch, sampler_->Next(kTimeout));
    std::ranges::generate(priorities_, [&] { return std::uniform_real_distribution<float>()(random_); });
    return sampler_->UpdatePriorities(batch.keys, priorities_);
  }

 private:
  std::unique_ptr<Sampler> sampler_;
  std::mt19937 random_{0};
  std::vector<float> priorities_;
};

struct Bench {
  Bench(const Workload& workload, std::vector<std::string> arguments = {"--listen", "127.0.0.1:0"})
      : recorded(workload), table(recorded.table()), shard(std::move(arguments)), feeder(workload, recorded) {}

  absl::Status Start(int scale) {
    table.set_capacity_items(table.capacity_items() * scale);
    table.set_capacity_bytes(table.capacity_bytes() * scale);
    ABSL_RETURN_IF_ERROR(CreateTable(shard.address(), table, kTimeout));
    return feeder.Connect(shard.address());
  }

  const RecordedRows recorded;
  v1::TableSpec table;
  const ShardProcess shard;
  Feeder feeder;
};

}  // namespace

absl::StatusOr<double> MeasureInserts(const Workload& workload, int scale, int writers) {
  Bench bench(workload);
  ABSL_RETURN_IF_ERROR(bench.Start(scale));
  if (scale > 1) {
    ABSL_RETURN_IF_ERROR(bench.feeder.Store(workload.stored_items * scale));
  }
  std::vector<Feeder> feeders;
  for (int i = 0; i < writers; ++i) {
    ABSL_RETURN_IF_ERROR(feeders.emplace_back(workload, bench.recorded).Connect(bench.shard.address()));
  }
  const absl::Time start = absl::Now();
  std::vector<std::future<absl::Status>> threads;
  for (Feeder& feeder : feeders) {
    threads.push_back(std::async(std::launch::async, [&]() -> absl::Status {
      while (absl::Now() - start < kMeasuredTime) ABSL_RETURN_IF_ERROR(feeder.Add(100));
      return feeder.Store(0);
    }));
  }
  int64_t rows = 0;
  for (int i = 0; i < writers; ++i) {
    ABSL_RETURN_IF_ERROR(threads[i].get());
    rows += feeders[i].rows();
  }
  return static_cast<double>(rows) / absl::ToDoubleSeconds(absl::Now() - start);
}

absl::StatusOr<double> MeasureSamples(const Workload& workload, int scale) {
  Bench bench(workload);
  ABSL_RETURN_IF_ERROR(bench.Start(scale));
  ABSL_RETURN_IF_ERROR(bench.feeder.Store(workload.stored_items * scale));
  Reader reader;
  ABSL_RETURN_IF_ERROR(reader.Connect(workload, bench.shard.address(), SamplerOptions().prefetch_batches));
  const absl::Time start = absl::Now();
  int64_t items = 0;
  for (; absl::Now() - start < kMeasuredTime; items += workload.batch_items) ABSL_RETURN_IF_ERROR(reader.ReadBatch());
  return static_cast<double>(items) / absl::ToDoubleSeconds(absl::Now() - start);
}

absl::StatusOr<double> MeasureMemory(const Workload& workload, int scale) {
  Bench bench(workload);
  ABSL_RETURN_IF_ERROR(bench.Start(scale));
  ABSL_RETURN_IF_ERROR(bench.feeder.Store(1));
  const int64_t empty_bytes = bench.shard.MemoryBytes();
  const int64_t items = workload.stored_items * scale;
  ABSL_RETURN_IF_ERROR(bench.feeder.Store(items));
  return static_cast<double>(bench.shard.MemoryBytes() - empty_bytes) / static_cast<double>(items);
}

absl::StatusOr<double> MeasureSnapshotWait(const Workload& workload) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<PrivateFolder> folder, PrivateFolder::Create());
  Bench bench(workload, {"--listen", "127.0.0.1:0", "--snapshot-dir", folder->path(), "--snapshot-seconds", "0"});
  const std::string address = bench.shard.address();
  bench.table.set_capacity_items(kSnapshotBytes);
  bench.table.set_capacity_bytes(kSnapshotBytes);
  ABSL_RETURN_IF_ERROR(bench.Start(1));
  for (v1::GetTableResponse now; now.statistics().evicted_items() == 0;) {
    ABSL_RETURN_IF_ERROR(bench.feeder.Store(workload.stored_items / 10));
    ABSL_ASSIGN_OR_RETURN(now, GetTable(address, bench.table.name(), kTimeout));
  }
  Reader reader;  // With no prefetch, which would hide a wait.
  ABSL_RETURN_IF_ERROR(reader.Connect(workload, address, 0));

  std::atomic<bool> saved = false;
  const auto longest = [&](auto call) {
    return std::async(std::launch::async, [&saved, call]() -> absl::StatusOr<absl::Duration> {
      absl::Duration most;
      while (!saved) {
        const absl::Time start = absl::Now();
        ABSL_RETURN_IF_ERROR(call());
        most = std::max(most, absl::Now() - start);
      }
      return most;
    });
  };
  auto inserts = longest([&] { return bench.feeder.Store(workload.batch_items); });
  auto samples = longest([&] { return reader.ReadBatch(); });
  const absl::Status status = Snapshot(address, kTimeout).status();
  saved = true;
  ABSL_RETURN_IF_ERROR(status);
  ABSL_ASSIGN_OR_RETURN(const absl::Duration insert, inserts.get());
  ABSL_ASSIGN_OR_RETURN(const absl::Duration sample, samples.get());
  return absl::ToDoubleMilliseconds(std::max(insert, sample));
}

}  // namespace reprise::replay
