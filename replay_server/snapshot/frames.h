// The outer layer of a snapshot: a header, and then its contents in checksummed frames. See docs/snapshot-format.md.
#ifndef REPLAY_SERVER_SNAPSHOT_FRAMES_H_
#define REPLAY_SERVER_SNAPSHOT_FRAMES_H_

#include <cstdint>
#include <cstring>
#include <istream>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/status/status.h"
#include "replay_server/format/bytes.h"

namespace reprise::replay {

inline constexpr int64_t kMaxFrameBytes = 1 << 20;

class FrameWriter {
 public:
  explicit FrameWriter(int descriptor);

  // These two only buffer.
  void Put(std::string_view bytes) { buffer_.Append(bytes); }
  template <typename Number>
  void PutNumber(Number number) {
    std::memcpy(buffer_.Extend(sizeof(number)), &number, sizeof(number));
  }
  bool has_frame() const { return buffer_.size() >= kMaxFrameBytes; }

  // Each returns 0, or the errno of the first write that failed.
  int Flush();
  int Finish();

 private:
  void WriteFrame(std::string_view contents);

  const int descriptor_;
  Buffer buffer_;
  absl::crc32c_t checksum_{0};
  int error_ = 0;
};

// Gives out no byte before its frame's checksum has passed. After the first error it gives zeros, so a caller may read
// several values and then look at status().
class FrameReader {
 public:
  // `stream` must outlive it.
  FrameReader(std::istream& stream, int64_t file_bytes);

  void Get(char* out, int64_t bytes);
  template <typename Number>
  Number GetNumber() {
    Number number;
    Get(reinterpret_cast<char*>(&number), sizeof(number));
    return number;
  }
  // A size that is read must pass here before memory is taken for it. Says whether status() is still OK.
  bool ExpectBytes(int64_t bytes);
  // The contents must end here, and the file with them.
  absl::Status Finish();

  // Makes status() DATA_LOSS, unless it is an error already, and returns it.
  absl::Status Refuse(std::string_view problem);
  const absl::Status& status() const { return status_; }

 private:
  void ReadFile(void* out, int64_t bytes);
  void ReadFrame();

  std::istream& stream_;
  int64_t unread_file_bytes_;
  Buffer frame_;
  std::string_view unread_;
  absl::crc32c_t checksum_{0};
  absl::Status status_;
};

}  // namespace reprise::replay

#endif  // REPLAY_SERVER_SNAPSHOT_FRAMES_H_
