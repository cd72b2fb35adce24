// Payload buffers, and their compression.
#ifndef REPLAY_SERVER_FORMAT_BYTES_H_
#define REPLAY_SERVER_FORMAT_BYTES_H_

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

namespace reprise::replay {

// Like a string, but it never zeroes its memory.
class Buffer {
 public:
  // Adds `bytes` at the end for the caller to fill.
  char* Extend(int64_t bytes) {
    if (size_ + bytes > capacity_) Grow(size_ + bytes);
    size_ += bytes;
    return data_.get() + size_ - bytes;
  }
  void Append(std::string_view bytes) { bytes.copy(Extend(static_cast<int64_t>(bytes.size())), bytes.size()); }
  // Keeps the memory.
  void Truncate(int64_t size) { size_ = size; }
  // Hands the memory over without a copy.
  absl::Cord ToCord() &&;

  int64_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), static_cast<size_t>(size_)}; }

 private:
  void Grow(int64_t needed);

  std::unique_ptr<char[]> data_;
  int64_t size_ = 0;
  int64_t capacity_ = 0;
};

// Appends one LZ4 block to `out` and returns its size. `raw` is at most kMaxItemBytes.
int64_t Compress(std::string_view raw, Buffer& out);

// DATA_LOSS unless `block` is an LZ4 block of exactly `raw_bytes`. It never writes past that many.
absl::Status Decompress(std::string_view block, int64_t raw_bytes, char* out);

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_FORMAT_BYTES_H_
