#include "common/tensor_file/tensor_file.h"

#include <array>
#include <bit>
#include <cerrno>
#include <fstream>
#include <optional>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/tensor_file/atomic_file.h"
#include "nlohmann/json.hpp"

namespace reprise {
namespace {

static_assert(std::endian::native == std::endian::little);

using Json = nlohmann::json;
using Metadata = std::map<std::string, std::string>;

constexpr char kMetadataKey[] = "__metadata__";
constexpr char kChecksumKey[] = "crc32c";
constexpr char kVersionKey[] = "format_version";
constexpr char kVersion[] = "1";
constexpr uint64_t kMaxHeaderBytes = uint64_t{16} << 20;

std::string_view Bytes(absl::Span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::optional<uint64_t> ByteCount(const std::vector<int64_t>& shape) {
  uint64_t bytes = sizeof(float);
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

// Over the metadata as compact JSON, and then, in order of name, each tensor's [name, shape] and its bytes.
template <typename Tensor>
std::string Checksum(const std::map<std::string, Tensor>& tensors, const Metadata& metadata) {
  absl::crc32c_t crc = absl::ComputeCrc32c(Json(metadata).dump());
  for (const auto& [name, tensor] : tensors) {
    crc = absl::ExtendCrc32c(crc, Json::array({name, tensor.shape}).dump());
    crc = absl::ExtendCrc32c(crc, Bytes(tensor.values));
  }
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(crc), absl::kZeroPad8));
}

absl::StatusOr<std::string> MakeHeader(const std::map<std::string, FloatTensorView>& tensors, Metadata metadata) try {
  if (tensors.contains(kMetadataKey) || metadata.contains(kChecksumKey) || metadata.contains(kVersionKey)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the names ", kMetadataKey, ", ", kChecksumKey, " and ", kVersionKey, " are reserved"));
  }
  Json header;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const uint64_t bytes = Bytes(tensor.values).size();
    if (ByteCount(tensor.shape) != bytes) {
      return absl::InvalidArgumentError(absl::StrCat("tensor '", name, "' has shape ", Json(tensor.shape).dump(),
                                                     " but ", tensor.values.size(), " values"));
    }
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  metadata[kVersionKey] = kVersion;
  metadata.emplace(kChecksumKey, Checksum(tensors, metadata));
  header[kMetadataKey] = metadata;
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the values for readers that map the file.
  if (text.size() > kMaxHeaderBytes) return absl::InvalidArgumentError("names and metadata are over 16 MiB");
  return text;
} catch (const Json::exception&) {
  return absl::InvalidArgumentError("a name or the metadata is not UTF-8");
}

absl::Status Damaged(std::string_view how) { return absl::DataLossError(absl::StrCat("it is cut or damaged: ", how)); }

// No size in the file is trusted before it has been compared with the file's own.
absl::StatusOr<TensorFile> Read(std::ifstream& stream, uint64_t file_bytes) try {
  uint64_t header_bytes = 0;
  if (!stream.read(reinterpret_cast<char*>(&header_bytes), sizeof(header_bytes)) || header_bytes > kMaxHeaderBytes ||
      sizeof(header_bytes) + header_bytes > file_bytes) {
    return Damaged("it has no whole safetensors header");
  }
  std::string text(header_bytes, '\0');
  stream.read(text.data(), std::ssize(text));
  const Json header = Json::parse(text);

  TensorFile file;
  if (header.contains(kMetadataKey)) header[kMetadataKey].get_to(file.metadata);
  const auto checksum = file.metadata.extract(kChecksumKey);
  if (checksum.empty() || !file.metadata.contains(kVersionKey)) {
    return absl::DataLossError("it is damaged, or Reprise did not write it: it has no checksum or no version");
  }
  if (file.metadata[kVersionKey] != kVersion) {
    return absl::FailedPreconditionError(absl::StrCat("its format version is ", file.metadata[kVersionKey],
                                                      ", and this version of Reprise reads only ", kVersion));
  }

  const uint64_t data_start = sizeof(header_bytes) + header_bytes;
  uint64_t unread_bytes = file_bytes - data_start;
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadataKey) continue;
    FloatTensor& tensor = file.tensors[name];
    entry.at("shape").get_to(tensor.shape);
    const auto [begin, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (entry.at("dtype") != "F32" || begin > end || ByteCount(tensor.shape) != end - begin) {
      return Damaged(absl::StrCat("tensor '", name, "' has a wrong type or shape"));
    }
    if (end > file_bytes - data_start || end - begin > unread_bytes) {
      return Damaged(absl::StrCat("it ends before tensor '", name, "' does"));
    }
    unread_bytes -= end - begin;
    tensor.values.resize((end - begin) / sizeof(float));
    stream.seekg(static_cast<std::streamoff>(data_start + begin));
    stream.read(reinterpret_cast<char*>(tensor.values.data()), static_cast<std::streamsize>(end - begin));
  }
  if (unread_bytes != 0) return Damaged("it goes on after its last tensor");
  if (Checksum(file.tensors, file.metadata) != checksum.mapped()) return Damaged("its checksum does not match");
  file.metadata.erase(kVersionKey);
  return file;
} catch (const Json::exception&) {
  return Damaged("its header is not valid");
}

}  // namespace

absl::Status WriteTensorFile(const std::filesystem::path& path, const std::map<std::string, FloatTensorView>& tensors,
                             const Metadata& metadata) {
  const absl::StatusOr<std::string> header = MakeHeader(tensors, metadata);
  if (!header.ok()) return WithContext(header.status(), "cannot write " + path.string());
  const auto length = std::bit_cast<std::array<char, sizeof(uint64_t)>>(uint64_t{header->size()});
  std::vector<std::string_view> pieces = {{length.data(), length.size()}, *header};
  for (const auto& [name, tensor] : tensors) pieces.push_back(Bytes(tensor.values));
  return WriteFileAtomically(path, pieces);
}

absl::StatusOr<TensorFile> ReadTensorFile(const std::filesystem::path& path) {
  const std::string failure = "cannot read " + path.string();
  std::ifstream stream(path, std::ios::binary);
  if (stream) stream.peek();  // A folder opens, and fails only here.
  if (!stream.is_open() || stream.bad()) return absl::ErrnoToStatus(errno, failure);
  // The size of the file that was opened: a running learner may already have put another at `path`.
  const std::streamoff file_bytes = stream.seekg(0, std::ios::end).tellg();
  stream.seekg(0);
  absl::StatusOr<TensorFile> file = Read(stream, file_bytes);
  if (stream.bad()) return absl::ErrnoToStatus(errno, failure);
  if (!file.ok()) return WithContext(file.status(), failure);
  return file;
}

}  // namespace reprise
