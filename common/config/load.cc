#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/config/fields.h"
#include "common/config/nearest.h"
#include "common/config/yaml_tree.h"
#include "utf8_validity.h"

namespace reprise {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Kind = YamlNode::Kind;

int Depth(const YamlNode& node) {
  int depth = 0;
  for (const YamlNode& child : node.children) depth = std::max(depth, 1 + Depth(child));
  return depth;
}

// Lays one file or one override over a configuration.
class Layer {
 public:
  Layer(std::string source, bool has_lines) : source_(std::move(source)), has_lines_(has_lines) {}

  const KeyOrigins& origins() const { return origins_; }

  absl::Status Error(const YamlNode& node, std::string_view problem) const {
    return absl::InvalidArgumentError(absl::StrCat(Origin(node), ": ", problem));
  }

  // `node.key` is a dotted path from `section`, whose own path is `prefix`: empty, or with a dot at its end.
  absl::Status Apply(Message& section, const std::string& prefix, const YamlNode& node) {
    const std::vector<std::string> parts = absl::StrSplit(node.key, '.');
    Message* message = &section;
    std::string path = prefix;
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(parts[i]), {{"-", "_"}});
      const FieldDescriptor* field = message->GetDescriptor()->FindFieldByName(name);
      if (field == nullptr || (i + 1 < parts.size() && !IsSection(*field) && !field->is_map())) {
        const std::string key = prefix + node.key;
        return Error(node, absl::StrCat("unknown key '", key, "'; the nearest valid key is '",
                                        Nearest(key, AllKeys(*v1::RunConfig::descriptor())), "'"));
      }
      path += name;
      if (!IsSection(*field)) return Set(*message, *field, path, absl::MakeSpan(parts).subspan(i + 1), node);
      message = message->GetReflection()->MutableMessage(message, field);
      path += '.';
    }
    if (node.kind != Kind::kMap && node.kind != Kind::kNull) {
      return Error(node, absl::StrCat("'", prefix, node.key, "' takes no value of its own, but keys such as '", path,
                                      message->GetDescriptor()->field(0)->name(), "'"));
    }
    for (const YamlNode& child : node.children) ABSL_RETURN_IF_ERROR(Apply(*message, path, child));
    return absl::OkStatus();
  }

 private:
  std::string Origin(const YamlNode& node) const {
    return has_lines_ ? absl::StrCat(source_, ":", node.line) : source_;
  }

  absl::Status Set(Message& message, const FieldDescriptor& field, std::string path,
                   absl::Span<const std::string> inner_keys, const YamlNode& node) {
    for (const std::string& key : inner_keys) {
      if (key.empty()) return Error(node, absl::StrCat("the key '", node.key, "' has an empty part"));
      absl::StrAppend(&path, ".", key);
    }
    if (std::ranges::count(path, '.') + Depth(node) >= kMaxYamlDepth) {
      return Error(node, absl::StrCat("values are nested more than ", kMaxYamlDepth, " deep"));
    }
    // Setting a whole map would also undo the keys that were set inside it.
    auto earlier = origins_.find(path);
    if (earlier == origins_.end()) earlier = origins_.lower_bound(path + ".");
    if (earlier != origins_.end() && (earlier->first == path || earlier->first.starts_with(path + "."))) {
      return Error(node, absl::StrCat("duplicate key '", path, "'; it is also set at ", earlier->second));
    }
    origins_[path] = Origin(node);
    const absl::Status status = SetField(message, field, inner_keys, node);
    return status.ok() ? status : Error(node, absl::StrCat(path, " ", status.message()));
  }

  const std::string source_;
  const bool has_lines_;
  KeyOrigins origins_;
};

absl::StatusOr<KeyOrigins> ApplyFile(const std::filesystem::path& path, v1::RunConfig& config) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  const absl::StatusOr<YamlNode> root = ParseYaml(text);
  if (!root.ok()) return absl::InvalidArgumentError(absl::StrCat(path.string(), ":", root.status().message()));
  Layer layer(path, /*has_lines=*/true);
  if (root->kind != Kind::kMap && root->kind != Kind::kNull) {
    return layer.Error(*root, "a configuration is made of lines such as 'key: value'");
  }
  const auto version = std::ranges::find(root->children, kConfigVersionKey, &YamlNode::key);
  if (version != root->children.end() && version->text != absl::StrCat(kConfigVersion)) {
    return layer.Error(*version, absl::StrCat(kConfigVersionKey, " is '", version->text,
                                              "', and this version of Reprise reads only ", kConfigVersion));
  }
  for (const YamlNode& entry : root->children) {
    if (entry.key == kConfigVersionKey) continue;
    ABSL_RETURN_IF_ERROR(layer.Apply(config, "", entry));
  }
  return layer.origins();
}

absl::StatusOr<KeyOrigins> ApplyOverride(std::string_view text, v1::RunConfig& config) {
  constexpr size_t kLongestQuote = 100;
  Layer layer(absl::StrCat("argument '", text.substr(0, kLongestQuote), text.size() > kLongestQuote ? "...'" : "'"),
              /*has_lines=*/false);
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) return layer.Error({}, "expected key=value");
  if (!utf8_range::IsStructurallyValid(text)) return layer.Error({}, "the text is not UTF-8");
  absl::StatusOr<YamlNode> node = ParseYaml(text.substr(equals + 1));
  if (!node.ok()) {
    const std::string_view problem = node.status().message();
    return layer.Error({}, problem.substr(problem.find(' ') + 1));
  }
  node->key = absl::StripAsciiWhitespace(text.substr(0, equals));
  ABSL_RETURN_IF_ERROR(layer.Apply(config, "", *node));
  return layer.origins();
}

}  // namespace

absl::StatusOr<v1::RunConfig> LoadConfig(v1::RunConfig base, const std::optional<std::filesystem::path>& file,
                                         absl::Span<const std::string> overrides, KeyOrigins* origins) {
  KeyOrigins all;
  if (file.has_value()) {
    ABSL_ASSIGN_OR_RETURN(all, ApplyFile(*file, base));
  }
  for (const std::string& text : overrides) {
    ABSL_ASSIGN_OR_RETURN(const KeyOrigins latest, ApplyOverride(text, base));
    for (const auto& [key, origin] : latest) all[key] = origin;
  }
  if (origins != nullptr) *origins = std::move(all);
  return base;
}

}  // namespace reprise
