#include "replay_server/snapshot/frames.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "common/tensor_file/atomic_file.h"

namespace reprise::replay {
namespace {

static_assert(std::endian::native == std::endian::little);

struct FileHeader {
  std::array<char, 12> magic = {'R', 'E', 'P', 'R', 'I', 'S', 'E', '-', 'R', 'P', 'L', 'Y'};
  uint32_t version = 1;
};

struct FrameHeader {
  uint32_t bytes = 0;
  uint32_t checksum = 0;  // Of all contents so far, so frames cannot change places.
};

template <typename Header>
std::string_view BytesOf(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof(header)};
}

}  // namespace

FrameWriter::FrameWriter(int descriptor)
    : descriptor_(descriptor), error_(WriteFully(descriptor, BytesOf(FileHeader()))) {}

int FrameWriter::Flush() {
  // In equal parts, so that a buffer just over the limit leaves no tiny frame.
  const int64_t frames = (buffer_.size() + kMaxFrameBytes - 1) / kMaxFrameBytes;
  for (int64_t frame = 0; frame < frames; ++frame) {
    const int64_t start = buffer_.size() * frame / frames;
    WriteFrame(buffer_.view().substr(start, buffer_.size() * (frame + 1) / frames - start));
  }
  buffer_.Truncate(0);
  return error_;
}

int FrameWriter::Finish() {
  Flush();
  WriteFrame({});
  return error_;
}

void FrameWriter::WriteFrame(std::string_view contents) {
  checksum_ = absl::ExtendCrc32c(checksum_, contents);
  const FrameHeader header{static_cast<uint32_t>(contents.size()), static_cast<uint32_t>(checksum_)};
  if (error_ == 0) error_ = WriteFully(descriptor_, BytesOf(header));
  if (error_ == 0) error_ = WriteFully(descriptor_, contents);
}

FrameReader::FrameReader(std::istream& stream, int64_t file_bytes) : stream_(stream), unread_file_bytes_(file_bytes) {
  const FileHeader expected;
  FileHeader header;
  ReadFile(&header, sizeof(header));
  if (header.magic != expected.magic) {
    Refuse("it does not start as a snapshot does").IgnoreError();
  } else if (header.version != expected.version) {
    status_.Update(absl::FailedPreconditionError(absl::StrCat(
        "its format version is ", header.version, ", and this version of Reprise reads only ", expected.version)));
  }
}

void FrameReader::Get(char* out, int64_t bytes) {
  while (bytes > 0 && status_.ok()) {
    if (unread_.empty()) ReadFrame();
    if (unread_.empty()) Refuse("its contents end early").IgnoreError();
    const auto copied = static_cast<int64_t>(unread_.copy(out, bytes));
    unread_.remove_prefix(copied);
    out += copied;
    bytes -= copied;
  }
  std::fill_n(out, bytes, 0);
}

bool FrameReader::ExpectBytes(int64_t bytes) {
  if (bytes > unread_file_bytes_ + std::ssize(unread_)) Refuse("it ends early").IgnoreError();
  return status_.ok();
}

absl::Status FrameReader::Finish() {
  if (unread_.empty()) ReadFrame();
  return unread_.empty() && unread_file_bytes_ == 0 ? status_ : Refuse("it goes on after its last table");
}

absl::Status FrameReader::Refuse(std::string_view problem) {
  status_.Update(absl::DataLossError(absl::StrCat("it is cut or damaged: ", problem)));
  return status_;
}

void FrameReader::ReadFile(void* out, int64_t bytes) {
  if (!status_.ok()) return;
  unread_file_bytes_ -= bytes;
  if (stream_.read(static_cast<char*>(out), bytes)) return;
  status_ = stream_.bad() ? absl::ErrnoToStatus(errno, "reading failed") : Refuse("it ends early");
}

void FrameReader::ReadFrame() {
  FrameHeader header;
  ReadFile(&header, sizeof(header));
  if (header.bytes > kMaxFrameBytes) Refuse("a frame is too long").IgnoreError();
  if (!status_.ok()) return;
  frame_.Truncate(0);
  ReadFile(frame_.Extend(header.bytes), header.bytes);
  if (!status_.ok()) return;
  checksum_ = absl::ExtendCrc32c(checksum_, frame_.view());
  if (static_cast<uint32_t>(checksum_) != header.checksum) Refuse("its checksum does not match").IgnoreError();
  if (status_.ok()) unread_ = frame_.view();
}

}  // namespace reprise::replay
