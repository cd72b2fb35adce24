#include "common/config/layer.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/status.h"
#include "common/config/fields.h"
#include "common/config/hints.h"
#include "common/config/nearest.h"

namespace reprise {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Kind = YamlNode::Kind;

constexpr char kEncodersKey[] = "model.encoders";

int Depth(const YamlNode& node) {
  int depth = 0;
  for (const YamlNode& child : node.children) depth = std::max(depth, 1 + Depth(child));
  return depth;
}

std::string UnknownKey(const Message& section, const std::string& prefix, const std::string& key) {
  const std::string unknown = absl::StrCat("unknown key '", prefix, key, "'; the nearest valid key is '");
  if (section.GetDescriptor() == v1::EncoderConfig::descriptor()) {
    return absl::StrCat(unknown, prefix, Nearest(key, AllKeys(*section.GetDescriptor())), "'");
  }
  if (const auto ours = OurNameFor(key)) {
    const auto for_ppo = Counterpart(*ours, v1::ALGORITHM_PPO);
    return absl::StrCat(unknown, *ours, "'", for_ppo ? absl::StrCat(", or with ppo '", *for_ppo, "'") : "");
  }
  return absl::StrCat(unknown, Nearest(prefix + key, AllKeys(*v1::RunConfig::descriptor())), "'");
}

}  // namespace

absl::Status Layer::Error(const YamlNode& node, std::string_view problem) const {
  return absl::InvalidArgumentError(absl::StrCat(Origin(node), ": ", problem));
}

absl::Status Layer::Apply(Message& section, const std::string& prefix, const YamlNode& node) {
  const std::vector<std::string> parts = absl::StrSplit(node.key, '.');
  Message* message = &section;
  std::string path = prefix;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::string name = absl::StrReplaceAll(absl::AsciiStrToLower(parts[i]), {{"-", "_"}});
    const FieldDescriptor* field = message->GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || (i + 1 < parts.size() && !IsSection(*field) && !field->is_map())) {
      return Error(node, UnknownKey(section, prefix, node.key));
    }
    path += name;
    const absl::Span<const std::string> inner_keys = absl::MakeSpan(parts).subspan(i + 1);
    if (path == kEncodersKey) {
      return SetEncoders(google::protobuf::DownCastMessage<v1::ModelConfig>(*message), inner_keys, node);
    }
    if (!IsSection(*field)) return Set(*message, *field, path, inner_keys, node);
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

std::string Layer::Origin(const YamlNode& node) const {
  return has_lines_ ? absl::StrCat(source_, ":", node.line) : source_;
}

absl::Status Layer::Claim(const std::string& path, const YamlNode& node) {
  // Setting a whole map would also undo the keys that were set inside it.
  auto earlier = origins_.find(path);
  if (earlier == origins_.end()) earlier = origins_.lower_bound(path + ".");
  if (earlier != origins_.end() && (earlier->first == path || earlier->first.starts_with(path + "."))) {
    return Error(node, absl::StrCat("duplicate key '", path, "'; it is also set at ", earlier->second));
  }
  origins_[path] = Origin(node);
  return absl::OkStatus();
}

absl::Status Layer::Set(Message& message, const FieldDescriptor& field, std::string path,
                        absl::Span<const std::string> inner_keys, const YamlNode& node) {
  for (const std::string& key : inner_keys) {
    if (key.empty()) return Error(node, absl::StrCat("the key '", node.key, "' has an empty part"));
    absl::StrAppend(&path, ".", key);
  }
  if (std::ranges::count(path, '.') + Depth(node) >= kMaxYamlDepth) {
    return Error(node, absl::StrCat("values are nested more than ", kMaxYamlDepth, " deep"));
  }
  ABSL_RETURN_IF_ERROR(Claim(path, node));
  const absl::Status status = SetField(message, field, inner_keys, node);
  return status.ok() ? status : Error(node, absl::StrCat(path, " ", status.message()));
}

absl::Status Layer::SetEncoders(v1::ModelConfig& model, absl::Span<const std::string> inner_keys,
                                const YamlNode& node) {
  if (!inner_keys.empty()) return SetEncoder(model, absl::StrJoin(inner_keys, "."), node);
  if (node.kind != Kind::kMap && node.kind != Kind::kNull) {
    return Error(node, "model.encoders must be a mapping from observation keys, as in model.encoders.image=cnn");
  }
  ABSL_RETURN_IF_ERROR(Claim(kEncodersKey, node));
  model.clear_encoders();
  for (const YamlNode& child : node.children) ABSL_RETURN_IF_ERROR(SetEncoder(model, child.key, child));
  return absl::OkStatus();
}

absl::Status Layer::SetEncoder(v1::ModelConfig& model, std::string key, YamlNode node) {
  std::vector<YamlNode> settings;
  const size_t dot = key.rfind('.');
  if (node.kind == Kind::kMap) {
    settings = std::move(node.children);
  } else if (node.kind == Kind::kNull && (dot == std::string::npos || model.encoders().contains(key))) {
    model.mutable_encoders()->erase(key);
    return Claim(absl::StrCat(kEncodersKey, ".", key), node);
  } else {
    node.key = dot == std::string::npos ? "kind" : key.substr(dot + 1);
    key = key.substr(0, dot);
    settings.push_back(std::move(node));
  }
  v1::EncoderConfig& encoder = (*model.mutable_encoders())[key];
  for (const YamlNode& setting : settings) {
    ABSL_RETURN_IF_ERROR(Apply(encoder, absl::StrCat(kEncodersKey, ".", key, "."), setting));
  }
  return absl::OkStatus();
}

}  // namespace reprise
