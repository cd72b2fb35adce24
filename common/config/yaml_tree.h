#ifndef COMMON_CONFIG_YAML_TREE_H_
#define COMMON_CONFIG_YAML_TREE_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// The limit on a document's size, also once its aliases are expanded.
inline constexpr size_t kMaxYamlBytes = size_t{256} * 1024;
// Keeps a configuration well within protobuf's recursion limit.
inline constexpr int kMaxYamlDepth = 20;

// A YAML value with aliases and merge keys expanded. A mapping's keys differ, and all text is UTF-8.
struct YamlNode {
  enum class Kind { kNull, kPlain, kQuoted, kList, kMap };

  bool is_scalar() const { return kind == Kind::kPlain || kind == Kind::kQuoted; }

  Kind kind = Kind::kNull;
  std::string text;
  std::vector<YamlNode> children;
  // Its key in the mapping that holds it.
  std::string key;
  // Of its key, if it has one. The first is 1.
  int line = 1;
};

// Refuses a file of more than kMaxYamlBytes.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path);

// An error's message starts with "LINE: ".
absl::StatusOr<YamlNode> ParseYaml(std::string_view text);

// The boolean, integer, real or text that an unquoted scalar stands for.
absl::StatusOr<v1::Value> ResolveScalar(std::string_view text);

}  // namespace reprise

#endif  // COMMON_CONFIG_YAML_TREE_H_
