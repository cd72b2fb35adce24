#ifndef COMMON_CONFIG_FIELDS_H_
#define COMMON_CONFIG_FIELDS_H_

// The configuration's keys, by reflection.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/config/yaml_tree.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// The top-level key of a YAML file that holds its format's version, and that version.
inline constexpr char kConfigVersionKey[] = "format_version";
inline constexpr int kConfigVersion = 2;

// "lstm" for CORE_LSTM. Every enum's first value is PREFIX_UNSPECIFIED.
std::string EnumWord(const google::protobuf::EnumValueDescriptor& value);

// Whether `field` holds further keys, as `env` does, and not a value.
bool IsSection(const google::protobuf::FieldDescriptor& field);

// Every section and key below `type`, as dotted paths.
std::vector<std::string> AllKeys(const google::protobuf::Descriptor& type);

// The value of a field that is no section. It is null for an unset key with no default, and text for an enum.
v1::Value GetField(const google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field);

// Sets a field that is no section or, with `inner_keys`, a value inside a map of Values. An error's message goes after
// the key's name.
absl::Status SetField(google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field,
                      absl::Span<const std::string> inner_keys, const YamlNode& node);

}  // namespace reprise

#endif  // COMMON_CONFIG_FIELDS_H_
