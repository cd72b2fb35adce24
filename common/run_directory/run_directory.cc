#include "common/run_directory/run_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/status.h"
#include "common/tensor_file/atomic_file.h"
#include "nlohmann/json.hpp"

namespace reprise {
namespace {

constexpr int kSummaryVersion = 1;

absl::Status MakeFolders(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return absl::ErrnoToStatus(error.value(), "cannot make the folder " + path.string());
}

// "CartPole-v1" for "gymnasium:CartPole-v1" and "maze" for "python:envs/maze.py:make", with nothing that a shell would
// need quoted.
std::string ShortName(std::string_view env_name) {
  constexpr size_t kLongest = 60;
  if (env_name.starts_with("python:")) {
    env_name = absl::StripSuffix(env_name.substr(0, env_name.rfind(':')), ".py");
    env_name.remove_prefix(env_name.rfind('/') + 1);
  }
  std::string name;
  for (const char c : env_name.substr(env_name.rfind(':') + 1).substr(0, kLongest)) {
    if (absl::ascii_isalnum(c) || c == '_') {
      name += c;
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  return name.empty() ? "run" : name;
}

}  // namespace

RunLock::~RunLock() { close(descriptor_); }

absl::StatusOr<RunDirectory> RunDirectory::CreateFresh(std::string_view env_name, const std::filesystem::path& parent) {
  ABSL_RETURN_IF_ERROR(MakeFolders(parent));
  const std::string name = ShortName(env_name) + absl::FormatTime("-%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone());
  for (int number = 1;; ++number) {
    const std::filesystem::path path = parent / (number == 1 ? name : absl::StrCat(name, "-", number));
    if (mkdir(path.c_str(), 0777) == 0) return RunDirectory(path);
    if (errno != EEXIST) return absl::ErrnoToStatus(errno, "cannot make the folder " + path.string());
  }
}

absl::Status RunDirectory::CheckUnused() const {
  if (path_.empty()) return absl::InvalidArgumentError("the run directory's name is empty");
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() == logs().filename() || entry->path().filename() == replay().filename()) continue;
    if (access(config().c_str(), F_OK) == 0) {
      return absl::AlreadyExistsError(
          absl::StrCat(path_.string(), " already holds a run; continue it with --resume, or choose another --run-dir"));
    }
    return absl::AlreadyExistsError(absl::StrCat(path_.string(), " is not empty (it holds ",
                                                 entry->path().filename().string(), "); choose another --run-dir"));
  }
  if (error == std::errc::no_such_file_or_directory) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot use ", path_.string(), " as a run directory"));
}

absl::StatusOr<std::unique_ptr<RunLock>> RunDirectory::Lock() const {
  ABSL_RETURN_IF_ERROR(MakeFolders(logs()));
  // In logs/, so that it does not make the directory used. NFS locks only files that are open for writing.
  const std::filesystem::path file = logs() / ".lock";
  const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot write " + file.string());
  auto lock = std::make_unique<RunLock>(descriptor);
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + file.string());
  return absl::FailedPreconditionError(absl::StrCat(path_.string(), " is in use by a learner that is still running"));
}

absl::Status RunDirectory::WriteConfig(std::string_view yaml) const {
  ABSL_RETURN_IF_ERROR(MakeFolders(path_));
  ABSL_RETURN_IF_ERROR(WriteFileAtomically(config(), {yaml}));
  return MakeFolders(checkpoints());
}

absl::Status RunDirectory::RetireBestCheckpoint(int64_t epoch) const {
  const std::filesystem::path retired = checkpoints() / absl::StrCat("best-", epoch, ".safetensors");
  if (rename(best_checkpoint().c_str(), retired.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot rename " + best_checkpoint().string());
}

void RunDirectory::RemoveResults() const {
  std::error_code ignored;
  for (const std::filesystem::path& result :
       {config(), checkpoints(), metrics(), episodes(), learning_curve(), tensorboard()}) {
    std::filesystem::remove_all(result, ignored);
  }
}

absl::Status RunDirectory::WriteSummary(const RunSummary& result) const {
  using Json = nlohmann::ordered_json;
  const Json json = {{"format_version", kSummaryVersion},
                     {"env_steps", result.env_steps},
                     {"updates", result.updates},
                     {"seconds", result.seconds},
                     {"eval_return", result.eval_return.has_value() ? Json(*result.eval_return) : Json()},
                     {"reached_target", result.reached_target}};
  return WriteFileAtomically(summary(), {json.dump(2), "\n"});
}

}  // namespace reprise
