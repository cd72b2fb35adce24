// How the Python package talks to its `reprise-bridge` process. The other end is python/reprise/_bridge.py.
//
// They share one sparse file. It has the latest request at 0, the latest reply at 256 MiB, and rows or batches from
// 512 MiB on. A message is three int64 (its number, and the sizes of what follows), a JSON object, and raw bytes. The
// number is written last, and a reply has its request's. A byte on a socket only says that it is worth looking.
#ifndef REPLAY_SERVER_BINDING_CHANNEL_H_
#define REPLAY_SERVER_BINDING_CHANNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace reprise::replay::binding {

class Channel {
 public:
  // Valid until the reply is sent.
  struct Request {
    std::string_view text;
    std::string_view payload;
  };

  Channel(int socket, int file);

  // Nothing once Python has gone.
  std::optional<Request> Receive();
  void Reply(std::string_view text, std::string_view payload);

  // Part of the data area, from a page boundary. Null if there is no memory. Thread-safe.
  std::shared_ptr<std::byte> MapData(int64_t offset, int64_t bytes) const;

 private:
  std::shared_ptr<std::byte> Map(int64_t offset, int64_t bytes) const;

  const int socket_;
  const int file_;
  const std::shared_ptr<std::byte> messages_;
  int64_t number_ = 0;
};

}  // namespace reprise::replay::binding

#endif  // REPLAY_SERVER_BINDING_CHANNEL_H_
