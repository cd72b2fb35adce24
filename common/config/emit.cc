#include "common/config/emit.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/config/config.h"
#include "common/config/fields.h"
#include "common/config/keys.h"
#include "common/config/yaml_tree.h"
#include "yaml-cpp/emitter.h"

namespace reprise {
namespace {

// The shortest digits that read back equal, with the point that YAML 1.1 readers need to see a real.
std::string FormatReal(double real) {
  if (std::isinf(real)) return real < 0 ? "-.inf" : ".inf";
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), real, std::chars_format::general).ptr;
  std::string text(digits.begin(), end);
  if (!absl::StrContains(text, '.')) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

void EmitText(const std::string& text, YAML::Emitter& out) {
  const bool is_word = !text.empty() && absl::ascii_isalpha(text[0]) &&
                       std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  if (!is_word || !ResolveScalar(text)->has_text()) out << YAML::DoubleQuoted;
  out << text;
}

void EmitValue(const v1::Value& value, YAML::Emitter& out) {
  switch (value.kind_case()) {
    case v1::Value::KIND_NOT_SET:
      out << YAML::LowerNull << YAML::Null;
      break;
    case v1::Value::kBoolean:
      out << value.boolean();
      break;
    case v1::Value::kInteger:
      out << value.integer();
      break;
    case v1::Value::kReal:
      out << FormatReal(value.real());
      break;
    case v1::Value::kText:
      EmitText(value.text(), out);
      break;
    case v1::Value::kList:
      out << YAML::Flow << YAML::BeginSeq;
      for (const v1::Value& item : value.list().items()) EmitValue(item, out);
      out << YAML::EndSeq;
      break;
    case v1::Value::kMap: {
      std::map<std::string, const v1::Value*> sorted;
      for (const auto& [key, entry] : value.map().entries()) sorted[key] = &entry;
      out << YAML::Flow << YAML::BeginMap;
      for (const auto& [key, entry] : sorted) {
        EmitText(key, out);
        EmitValue(*entry, out);
      }
      out << YAML::EndMap;
      break;
    }
  }
}

// `path` is the section's: empty, or with a dot at its end.
void EmitKeys(const google::protobuf::Message& section, const std::string& path, v1::Algorithm algorithm,
              YAML::Emitter& out) {
  for (int i = 0; i < section.GetDescriptor()->field_count(); ++i) {
    const auto& field = *section.GetDescriptor()->field(i);
    const std::string name = absl::StrCat(path, field.name(), IsSection(field) ? "." : "");
    const auto is_read = [&](const Key& key) {
      return (IsSection(field) ? key.name().starts_with(name) : key.name() == name) && key.AppliesTo(algorithm);
    };
    if (std::ranges::none_of(Key::All(), is_read)) continue;
    out << std::string(field.name());
    if (IsSection(field)) {
      out << YAML::BeginMap;
      EmitKeys(section.GetReflection()->GetMessage(section, &field), name, algorithm, out);
      out << YAML::EndMap;
    } else {
      EmitValue(GetField(section, field), out);
    }
  }
}

}  // namespace

std::string ToYamlLine(const v1::Value& value) {
  YAML::Emitter out;
  EmitValue(value, out);
  return out.c_str();
}

std::string ToYaml(const v1::RunConfig& config) {
  YAML::Emitter out;
  out << YAML::BeginMap << kConfigVersionKey << kConfigVersion;
  EmitKeys(config, "", config.algorithm(), out);
  out << YAML::EndMap;
  return std::string(out.c_str()) + "\n";
}

}  // namespace reprise
