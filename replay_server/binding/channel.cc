#include "replay_server/binding/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "absl/log/absl_check.h"

namespace reprise::replay::binding {
namespace {

constexpr int64_t kReplyOffset = int64_t{1} << 28;
constexpr int64_t kDataOffset = int64_t{1} << 29;

struct Header {
  std::atomic<int64_t> number;
  int64_t text_bytes;
  int64_t payload_bytes;
};

}  // namespace

Channel::Channel(int socket, int file) : socket_(socket), file_(file), messages_(Map(0, kDataOffset)) {
  ABSL_PCHECK(messages_ != nullptr) << "cannot map the shared memory";
}

std::optional<Channel::Request> Channel::Receive() {
  const auto* const header = reinterpret_cast<const Header*>(messages_.get());
  do {
    std::array<char, 4096> rings;
    if (TEMP_FAILURE_RETRY(read(socket_, rings.data(), rings.size())) <= 0) return std::nullopt;
  } while (header->number == number_);
  number_ = header->number;
  const auto* const text = reinterpret_cast<const char*>(header + 1);
  return Request{std::string_view(text, header->text_bytes),
                 std::string_view(text + header->text_bytes, header->payload_bytes)};
}

void Channel::Reply(std::string_view text, std::string_view payload) {
  ABSL_CHECK_LE(sizeof(Header) + text.size() + payload.size(), kDataOffset - kReplyOffset);
  auto* const header = reinterpret_cast<Header*>(messages_.get() + kReplyOffset);
  header->text_bytes = std::ssize(text);
  header->payload_bytes = std::ssize(payload);
  std::ranges::copy(payload, std::ranges::copy(text, reinterpret_cast<char*>(header + 1)).out);
  header->number = number_;
  // Python reads the socket only when it has to wait, and a full one wakes it as well.
  send(socket_, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::shared_ptr<std::byte> Channel::MapData(int64_t offset, int64_t bytes) const {
  return Map(kDataOffset + offset, bytes);
}

std::shared_ptr<std::byte> Channel::Map(int64_t offset, int64_t bytes) const {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, offset);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [bytes](std::byte* memory) { munmap(memory, bytes); }};
}

}  // namespace reprise::replay::binding
