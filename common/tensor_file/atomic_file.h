#ifndef COMMON_TENSOR_FILE_ATOMIC_FILE_H_
#define COMMON_TENSOR_FILE_ATOMIC_FILE_H_

#include <filesystem>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"

namespace reprise {

// write(2) until every byte has gone. Returns 0 or an errno.
int WriteFully(int descriptor, std::string_view bytes);

// Replaces `path` with `pieces`, joined. After a failure, a kill or a power cut, the old file or the new one is there
// whole. Only one writer at a time may use a path.
absl::Status WriteFileAtomically(const std::filesystem::path& path, absl::Span<const std::string_view> pieces);
// The same, with what `write` writes to the descriptor. It returns 0 or an errno.
absl::Status StreamFileAtomically(const std::filesystem::path& path, absl::FunctionRef<int(int descriptor)> write);

}  // namespace reprise

#endif  // COMMON_TENSOR_FILE_ATOMIC_FILE_H_
