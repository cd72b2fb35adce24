#include "common/metrics/json_lines.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "nlohmann/json.hpp"

namespace reprise {
namespace {

constexpr size_t kBufferBytes = size_t{64} * 1024;

void AppendName(std::string_view name, std::string& out) {
  if (std::ranges::all_of(name, [](char c) { return absl::ascii_isprint(c) && c != '"' && c != '\\'; })) {
    absl::StrAppend(&out, "\"", name, "\"");
  } else {
    // As ASCII, because some readers also split lines at U+2028 and its like.
    out += nlohmann::json(name).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  }
}

void AppendReal(double real, std::string& out) {
  std::array<char, 32> digits{};
  const std::string_view text(digits.begin(), std::to_chars(digits.begin(), digits.end(), real).ptr);
  absl::StrAppend(&out, text, text.find_first_of(".e") == std::string_view::npos ? ".0" : "");
}

void AppendMembers(absl::Span<const Metric> metrics, std::string& out) {
  for (const Metric& metric : metrics) {
    if (out.back() != '{') out += ',';
    AppendName(metric.name, out);
    out += ':';
    if (const auto* integer = std::get_if<int64_t>(&metric.value)) {
      absl::StrAppend(&out, *integer);
    } else if (const double real = std::get<double>(metric.value); std::isfinite(real)) {
      AppendReal(real, out);
    } else {
      out += "null";
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<JsonLinesWriter>> JsonLinesWriter::Open(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<AppendFile> file, AppendFile::Open(path));
  return std::unique_ptr<JsonLinesWriter>(new JsonLinesWriter(std::move(file)));
}

JsonLinesWriter::~JsonLinesWriter() { Flush().IgnoreError(); }

absl::Status JsonLinesWriter::Write(absl::Span<const Metric> fields, absl::Span<const Metric> info) {
  const absl::MutexLock lock(mutex_);
  buffer_ += R"({"format_version":1)";
  AppendMembers(fields, buffer_);
  if (!info.empty()) {
    buffer_ += R"(,"info":{)";
    AppendMembers(info, buffer_);
    buffer_ += '}';
  }
  buffer_ += "}\n";
  return buffer_.size() < kBufferBytes ? absl::OkStatus() : FlushLocked();
}

absl::Status JsonLinesWriter::Flush() {
  const absl::MutexLock lock(mutex_);
  return FlushLocked();
}

absl::Status JsonLinesWriter::FlushLocked() {
  if (buffer_.empty()) return absl::OkStatus();
  absl::Status status = file_->EndTornLine();
  if (status.ok()) status = file_->Append(buffer_);
  buffer_.clear();
  return status;
}

}  // namespace reprise
