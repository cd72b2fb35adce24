#ifndef COMMON_TENSOR_FILE_TENSOR_FILE_H_
#define COMMON_TENSOR_FILE_TENSOR_FILE_H_

// Named float32 tensors in the safetensors format. The file's metadata also holds `format_version`, and `crc32c`: a
// checksum of the other metadata, the names, the shapes and the values.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace reprise {

struct FloatTensorView {
  std::vector<int64_t> shape;
  absl::Span<const float> values;  // Row-major.
};

struct FloatTensor {
  std::vector<int64_t> shape;
  std::vector<float> values;  // Row-major.
};

struct TensorFile {
  std::map<std::string, FloatTensor> tensors;
  // What the writer gave, without the two keys above.
  std::map<std::string, std::string> metadata;
};

// Atomic and durable, as WriteFileAtomically. Names and metadata must be UTF-8.
absl::Status WriteTensorFile(const std::filesystem::path& path, const std::map<std::string, FloatTensorView>& tensors,
                             const std::map<std::string, std::string>& metadata);

// NOT_FOUND if there is no such file, DATA_LOSS if it is cut or damaged. Every error names the file.
absl::StatusOr<TensorFile> ReadTensorFile(const std::filesystem::path& path);

}  // namespace reprise

#endif  // COMMON_TENSOR_FILE_TENSOR_FILE_H_
