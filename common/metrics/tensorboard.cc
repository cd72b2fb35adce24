// An event file is a series of records: the data's length (8 bytes), its masked CRC, the data, and its masked CRC. The
// data is a tensorflow.Event message, of which so little is needed that it is encoded here.

#include "common/metrics/tensorboard.h"

#include <unistd.h>

#include <array>
#include <bit>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/base/status.h"
#include "utf8_validity.h"

namespace reprise {
namespace {

static_assert(std::endian::native == std::endian::little);

// Each is a field's number << 3 | its wire type.
constexpr char kEventWallTime = 1 << 3 | 1;
constexpr char kEventStep = 2 << 3 | 0;
constexpr char kEventFileVersion = 3 << 3 | 2;
constexpr char kEventSummary = 5 << 3 | 2;
constexpr char kSummaryValue = 1 << 3 | 2;
constexpr char kValueTag = 1 << 3 | 2;
constexpr char kValueSimpleValue = 2 << 3 | 5;

template <typename T>
std::string Fixed(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string Delimited(char field, std::string_view bytes) { return absl::StrCat(field + Varint(bytes.size()), bytes); }

std::string WithMaskedCrc(const std::string& bytes) {
  return bytes + Fixed<uint32_t>(std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xa282ead8U);
}

std::string EventRecord(const std::string& fields) {
  const std::string event = kEventWallTime + Fixed(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch())) + fields;
  return WithMaskedCrc(Fixed<uint64_t>(event.size())) + WithMaskedCrc(event);
}

}  // namespace

absl::StatusOr<std::unique_ptr<TensorBoardWriter>> TensorBoardWriter::Open(const std::filesystem::path& folder) {
  // TensorBoard reads a folder's files in the order of their names.
  const timeval now = absl::ToTimeval(absl::Now());
  const std::string name = absl::StrFormat("events.out.tfevents.%d.%06d.%d", now.tv_sec, now.tv_usec, getpid());
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<AppendFile> file, AppendFile::Open(folder / name));
  ABSL_RETURN_IF_ERROR(file->Append(EventRecord(Delimited(kEventFileVersion, "brain.Event:2"))));
  return std::unique_ptr<TensorBoardWriter>(new TensorBoardWriter(std::move(file)));
}

absl::Status TensorBoardWriter::Write(int64_t step, absl::Span<const Metric> scalars) const {
  std::string summary;
  for (const Metric& scalar : scalars) {
    // One tag that is not UTF-8 would make the whole event unreadable.
    const std::string tag =
        utf8_range::IsStructurallyValid(scalar.name) ? std::string(scalar.name) : absl::CHexEscape(scalar.name);
    const float value = std::visit([](auto number) { return static_cast<float>(number); }, scalar.value);
    summary += Delimited(kSummaryValue, Delimited(kValueTag, tag) + kValueSimpleValue + Fixed(value));
  }
  return file_->Append(EventRecord(kEventStep + Varint(step) + Delimited(kEventSummary, summary)));
}

}  // namespace reprise
