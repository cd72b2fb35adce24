#include "replay_server/format/bytes.h"

#include <lz4.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace reprise::replay {

absl::Cord Buffer::ToCord() && {
  const std::string_view contents = view();
  size_ = capacity_ = 0;
  return absl::MakeCordFromExternal(contents, [owner = std::move(data_)] {});
}

void Buffer::Grow(int64_t needed) {
  capacity_ = std::max(needed, 2 * capacity_);
  auto grown = std::make_unique_for_overwrite<char[]>(capacity_);
  std::copy_n(data_.get(), size_, grown.get());
  data_ = std::move(grown);
}

int64_t Compress(std::string_view raw, Buffer& out) {
  const int64_t start = out.size();
  const int raw_bytes = static_cast<int>(raw.size());
  const int most = LZ4_compressBound(raw_bytes);
  const int bytes = LZ4_compress_default(raw.data(), out.Extend(most), raw_bytes, most);
  out.Truncate(start + bytes);
  return bytes;
}

absl::Status Decompress(std::string_view block, int64_t raw_bytes, char* out) {
  if (LZ4_decompress_safe(block.data(), out, static_cast<int>(block.size()), static_cast<int>(raw_bytes)) ==
      raw_bytes) {
    return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat("a compressed column is damaged: it is not LZ4 of ", raw_bytes, " bytes"));
}

}  // namespace reprise::replay
