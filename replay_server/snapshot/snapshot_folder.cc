#include "replay_server/snapshot/snapshot_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <iostream>
#include <string>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/base/status.h"
#include "replay_server/snapshot/snapshot.h"

namespace reprise::replay {
namespace {

constexpr size_t kKeptSnapshots = 2;
constexpr char kExtension[] = ".snapshot";
constexpr absl::Duration kLongestPeriod = absl::Hours(24 * 365 * 100);  // Within the range of the clock.

}  // namespace

absl::StatusOr<std::unique_ptr<SnapshotFolder>> SnapshotFolder::Open(const std::filesystem::path& folder,
                                                                     absl::Duration period, TableSet& tables) {
  if (period <= absl::ZeroDuration()) return absl::InvalidArgumentError("the time between snapshots must be positive");
  const std::string failure = "cannot keep snapshots in " + folder.string();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), failure);
  const int descriptor = open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, failure);
  std::unique_ptr<SnapshotFolder> opened(new SnapshotFolder(folder, descriptor, tables));
  // Some network file systems have no locks.
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::FailedPreconditionError(failure + ": another shard is using it");
  }
  ABSL_RETURN_IF_ERROR(opened->Restore(tables));
  opened->thread_ = std::thread(&SnapshotFolder::Serve, opened.get(), std::min(period, kLongestPeriod));
  return opened;
}

SnapshotFolder::~SnapshotFolder() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
  close(descriptor_);
}

void SnapshotFolder::Request(Done done) {
  {
    const Lock lock(mutex_);
    requests_.push_back(std::move(done));
  }
  changed_.notify_one();
}

absl::Status SnapshotFolder::SaveChanges() {
  const Lock lock(saving_);
  return tables_.Changes() == saved_changes_ ? absl::OkStatus() : Save().status();
}

absl::Status SnapshotFolder::Restore(TableSet& tables) {
  const Lock lock(saving_);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    int64_t number = 0;
    if (absl::SimpleAtoi(absl::StripSuffix(name, kExtension), &number) && number < kMaxCount &&
        name == PathOf(number).filename()) {
      numbers_.push_back(number);
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot list " + folder_.string());
  if (numbers_.empty()) return absl::OkStatus();
  std::ranges::sort(numbers_);
  const absl::Status status = ReadSnapshot(PathOf(numbers_.back()), tables);
  saved_changes_ = tables.Changes();
  if (status.ok()) return status;
  const std::string instead = numbers_.size() > 1 ? "from " + PathOf(numbers_.rbegin()[1]).string() : "empty";
  return {status.code(), absl::StrCat(status.message(), "; move it away to start ", instead)};
}

void SnapshotFolder::Serve(absl::Duration period) {
  while (true) {
    const auto due = std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(period);
    std::vector<Done> requests;
    {
      Lock lock(mutex_);
      while (!stopping_ && requests_.empty() && std::chrono::steady_clock::now() < due) {
        changed_.wait_until(lock.native(), due);
      }
      if (stopping_ && requests_.empty()) return;
      requests.swap(requests_);
    }
    if (requests.empty()) {
      if (const absl::Status status = SaveChanges(); !status.ok()) std::cerr << "warning: " << status.message() << '\n';
      continue;
    }
    const Lock lock(saving_);
    const absl::StatusOr<v1::SnapshotResponse> saved = Save();
    for (const Done& done : requests) done(saved);
  }
}

absl::StatusOr<v1::SnapshotResponse> SnapshotFolder::Save() {
  const int64_t changes = tables_.Changes();
  const int64_t number = numbers_.empty() ? 1 : numbers_.back() + 1;
  ABSL_ASSIGN_OR_RETURN(v1::SnapshotResponse response, WriteSnapshot(tables_, PathOf(number)));
  saved_changes_ = changes;
  numbers_.push_back(number);
  for (; numbers_.size() > kKeptSnapshots; numbers_.pop_front()) unlink(PathOf(numbers_.front()).c_str());
  return response;
}

std::filesystem::path SnapshotFolder::PathOf(int64_t number) const {
  return folder_ / absl::StrCat(absl::Dec(number, absl::kZeroPad6), kExtension);
}

}  // namespace reprise::replay
