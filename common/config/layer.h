#ifndef COMMON_CONFIG_LAYER_H_
#define COMMON_CONFIG_LAYER_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/config/config.h"
#include "common/config/yaml_tree.h"
#include "google/protobuf/message.h"

namespace reprise {

// Lays one file or one override over a configuration.
class Layer {
 public:
  Layer(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

  const KeyOrigins& origins() const { return origins_; }

  absl::Status Error(const YamlNode& node, std::string_view problem) const;

  // `node.key` is a dotted path from `section`, whose own path is `prefix`: empty, or with a dot at its end.
  absl::Status Apply(google::protobuf::Message& section, const std::string& prefix, const YamlNode& node);

 private:
  std::string Origin(const YamlNode& node) const;
  // Notes where `path` is set, and refuses a second time.
  absl::Status Claim(const std::string& path, const YamlNode& node);
  absl::Status Set(google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field, std::string path,
                   absl::Span<const std::string> inner_keys, const YamlNode& node);
  absl::Status SetEncoders(v1::ModelConfig& model, absl::Span<const std::string> inner_keys, const YamlNode& node);
  // `key` is an observation key, perhaps followed by a dot and one of the encoder's own keys.
  absl::Status SetEncoder(v1::ModelConfig& model, std::string key, YamlNode node);

  const std::string source_;
  const bool has_lines_;
  KeyOrigins origins_;
};

}  // namespace reprise

#endif  // COMMON_CONFIG_LAYER_H_
