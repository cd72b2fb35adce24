// A table whose every byte follows from a stream's number and a step, so that any sampled window can be checked.
#ifndef TESTS_REPLAY_SERVER_TEST_TABLE_H_
#define TESTS_REPLAY_SERVER_TEST_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/status/statusor.h"
#include "common/spec/spec.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "replay_server/client/sampler.h"
#include "reprise/v1/replay.pb.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

namespace reprise::replay {

template <typename Value>
Value Must(absl::StatusOr<Value> value) {
  ABSL_CHECK_OK(value.status());
  return *std::move(value);
}

MATCHER_P2(IsError, code, text, "") {
  *result_listener << arg;
  return arg.code() == code && arg.message().find(text) != std::string_view::npos;
}

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

inline void WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

inline constexpr int64_t kFrameBytes = 67;
inline constexpr int64_t kRowBytes = 4 + kFrameBytes + 8;

// An item's one column, which names its window.
struct Tag {
  int64_t stream = 0;
  int64_t end_step = 0;
  auto operator<=>(const Tag&) const = default;
};

inline v1::TableSpec TestTable(int window_rows, v1::Selector selector = v1::SELECTOR_PRIORITIZED,
                               bool compressed = false) {
  v1::TableSpec table;
  table.set_name("test");
  *table.add_row_columns()->mutable_tensor() = MakeTensorSpec("stream", v1::DATA_TYPE_INT32);
  *table.add_row_columns()->mutable_tensor() = MakeTensorSpec("frame", v1::DATA_TYPE_UINT8, {kFrameBytes});
  *table.add_row_columns()->mutable_tensor() = MakeTensorSpec("step", v1::DATA_TYPE_INT64);
  table.mutable_row_columns(0)->set_compressed(compressed);
  table.mutable_row_columns(1)->set_compressed(compressed);
  *table.add_item_columns() = MakeTensorSpec("tag", v1::DATA_TYPE_INT64, {2});
  table.set_window_rows(window_rows);
  table.set_selector(selector);
  table.set_priority_exponent(1);
  table.set_capacity_items(1 << 30);
  table.set_capacity_bytes(1 << 30);
  return table;
}

inline void SetLimiter(v1::TableSpec& table, int64_t min_items, double samples_per_insert, double slack_items) {
  table.mutable_limiter()->set_min_items(min_items);
  table.mutable_limiter()->set_samples_per_insert(samples_per_insert);
  table.mutable_limiter()->set_slack_items(slack_items);
}

// The `count` rows of a stream that end at `tag`.
struct Rows {
  Rows(Tag tag, int64_t count) : streams(count, static_cast<int32_t>(tag.stream)) {
    for (int64_t step = tag.end_step - count; step < tag.end_step; ++step) {
      steps.push_back(step);
      for (int64_t i = 0; i < kFrameBytes; ++i) frames.push_back(static_cast<uint8_t>(tag.stream * 31 + step + i / 9));
    }
  }
  std::array<const void*, 3> columns() const { return {streams.data(), frames.data(), steps.data()}; }

  std::vector<int32_t> streams;
  std::vector<uint8_t> frames;
  std::vector<int64_t> steps;
};

// Checks that each window is the consecutive rows that its tag names, and returns the tags.
inline std::vector<Tag> CheckWindows(const v1::TableSpec& table, int64_t items, const std::byte* memory) {
  const BatchLayout layout = BatchLayout::Of(table, items);
  std::vector<Tag> tags(items);
  std::memcpy(tags.data(), memory + layout.item_columns[0], items * sizeof(Tag));
  for (int64_t item = 0; item < items; ++item) {
    const Rows expected(tags[item], table.window_rows());
    for (int column = 0; column < 3; ++column) {
      const int64_t bytes = table.window_rows() * TensorBytes(table.row_columns(column).tensor());
      EXPECT_EQ(std::memcmp(memory + layout.row_columns[column] + item * bytes, expected.columns()[column], bytes), 0)
          << "column " << column << " of stream " << tags[item].stream << " up to step " << tags[item].end_step;
    }
  }
  return tags;
}

}  // namespace reprise::replay

#endif  // TESTS_REPLAY_SERVER_TEST_TABLE_H_
