// The real client, on the test table.
#ifndef TESTS_REPLAY_SERVER_REMOTE_CLIENT_H_
#define TESTS_REPLAY_SERVER_REMOTE_CLIENT_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "replay_server/client/sampler.h"
#include "replay_server/client/tables.h"
#include "replay_server/client/writer.h"
#include "tests/replay_server/test_table.h"

namespace reprise::replay {

// For what must happen, however loaded the machine is, and for what must not.
inline constexpr absl::Duration kLong = absl::Seconds(60);
inline constexpr absl::Duration kShort = absl::Milliseconds(50);

// One of a writer's streams.
class Tape {
 public:
  Tape(Writer& writer, int64_t name, int64_t window_rows)
      : writer_(writer), stream_(writer.OpenStream()), window_rows_(window_rows), tag_{name, 0} {}

  // An item that ends `rows` after the last one. The first ends after a window.
  Tag Add(int64_t rows = 1, std::optional<double> priority = std::nullopt) {
    if (tag_.end_step == 0) rows = window_rows_;
    tag_.end_step += rows;
    writer_.Append(stream_, rows, Rows(tag_, rows).columns());
    EXPECT_OK(writer_.AddItem(stream_, {&tag_}, priority));
    return tag_;
  }
  void Close() { writer_.CloseStream(stream_); }

 private:
  Writer& writer_;
  const int stream_;
  const int64_t window_rows_;
  Tag tag_;
};

inline v1::TableStatistics Statistics(const std::string& address) {
  return Must(GetTable(address, "test", kLong)).statistics();
}

inline std::vector<Tag> NextTags(Sampler& sampler, const v1::TableSpec& spec) {
  const Batch batch = Must(sampler.Next(kLong));
  return CheckWindows(spec, std::ssize(batch.keys.items), batch.memory.get());
}

// Calls `step`, which should take a moment, until it returns true.
template <typename Step>
bool Eventually(const Step& step) {
  for (const absl::Time deadline = absl::Now() + kLong; absl::Now() < deadline; absl::SleepFor(absl::Milliseconds(1))) {
    if (step()) return true;
  }
  return false;
}

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_REMOTE_CLIENT_H_
