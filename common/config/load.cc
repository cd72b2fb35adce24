#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/config/fields.h"
#include "common/config/keys.h"
#include "common/config/layer.h"
#include "common/config/nearest.h"
#include "common/config/rl4j.h"
#include "common/config/yaml_tree.h"
#include "utf8_validity.h"

namespace reprise {
namespace {

using Kind = YamlNode::Kind;

struct AppliedFile {
  KeyOrigins origins;
  // The algorithms whose defaults it may spell out.
  std::vector<v1::Algorithm> written_for;
};

absl::StatusOr<AppliedFile> ApplyFile(const std::filesystem::path& path, v1::RunConfig& config) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  const absl::StatusOr<YamlNode> root = ParseYaml(text);
  if (!root.ok()) return absl::InvalidArgumentError(absl::StrCat(path.string(), ":", root.status().message()));
  Layer layer(path, /*has_lines=*/true);
  if (root->kind != Kind::kMap && root->kind != Kind::kNull) {
    return layer.Error(*root, "a configuration is made of lines such as 'key: value'");
  }
  if (IsRl4jFile(*root)) {
    ABSL_ASSIGN_OR_RETURN(KeyOrigins origins, ApplyRl4jFile(path, *root, config));
    return AppliedFile{std::move(origins), {config.algorithm()}};
  }
  const auto version = std::ranges::find(root->children, kConfigVersionKey, &YamlNode::key);
  const bool from_a_run = version != root->children.end();
  if (from_a_run && version->text == "1") {
    // Its checkpoints have no other encoders or inputs.
    config.mutable_model()->set_auto_encoders(v1::AUTO_ENCODERS_PIXELS);
    config.mutable_agents()->set_id_input(false);
  } else if (from_a_run && version->text != absl::StrCat(kConfigVersion)) {
    return layer.Error(*version, absl::StrCat(kConfigVersionKey, " is '", version->text,
                                              "', and this version of Reprise reads only 1 to ", kConfigVersion));
  }
  for (const YamlNode& entry : root->children) {
    if (entry.key == kConfigVersionKey) continue;
    ABSL_RETURN_IF_ERROR(layer.Apply(config, "", entry));
  }
  // A copy of a run's file may have had its algorithm edited.
  return AppliedFile{layer.origins(), from_a_run ? Algorithms() : std::vector{config.algorithm()}};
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

absl::Status RefuseInapplicable(const Key& key, const std::string& origin, v1::Algorithm algorithm) {
  std::vector<std::string> readers, valid;
  for (const v1::Algorithm reader : key.readers()) readers.push_back(AlgorithmWord(reader));
  for (const Key& other : Key::All()) {
    if (other.AppliesTo(algorithm)) valid.push_back(other.name());
  }
  return absl::InvalidArgumentError(absl::StrCat(
      origin, ": ", key.name(), " applies only to ", absl::StrJoin(readers, ", "), ", and the algorithm is ",
      AlgorithmWord(algorithm), "; remove it, or override it with its default, ", key.name(), "=", key.Line({}),
      "; the nearest valid key is '", Nearest(key.name(), valid), "'"));
}

// A key that only spells out a default is no wish of the user's, so it does not keep them from another algorithm.
absl::Status DropInapplicable(const KeyOrigins& origins, absl::Span<const v1::Algorithm> written_for,
                              v1::RunConfig& config) {
  for (const Key& key : Key::All()) {
    if (key.AppliesTo(config.algorithm())) continue;
    const auto holds_default = [&](v1::Algorithm algorithm) { return key.HoldsDefault(config, algorithm); };
    if (origins.contains(key.name()) && key.Line(config) != key.Line({}) &&
        std::ranges::none_of(written_for, holds_default)) {
      return RefuseInapplicable(key, origins.at(key.name()), config.algorithm());
    }
    key.Clear(config);
  }
  return absl::OkStatus();
}

// So that a resumed run's window follows a new learner.return_steps, as it followed the first.
void ForgetDerivedWindow(v1::RunConfig& config) {
  if (config.algorithm() != v1::ALGORITHM_DQN) return;
  v1::RunConfig derived = config;
  derived.mutable_replay()->clear_window_rows();
  FillDefaults(derived);
  if (derived.replay().window_rows() == config.replay().window_rows()) config.mutable_replay()->clear_window_rows();
}

}  // namespace

absl::StatusOr<v1::RunConfig> LoadConfig(v1::RunConfig base, const std::optional<std::filesystem::path>& file,
                                         absl::Span<const std::string> overrides, KeyOrigins* origins) {
  ForgetDerivedWindow(base);
  AppliedFile applied;
  if (file.has_value()) {
    ABSL_ASSIGN_OR_RETURN(applied, ApplyFile(*file, base));
  }
  KeyOrigins all = std::move(applied.origins);
  for (const std::string& text : overrides) {
    ABSL_ASSIGN_OR_RETURN(const KeyOrigins latest, ApplyOverride(text, base));
    for (const auto& [key, origin] : latest) all[key] = origin;
  }
  ABSL_RETURN_IF_ERROR(DropInapplicable(all, applied.written_for, base));
  FillDefaults(base);
  if (origins != nullptr) *origins = std::move(all);
  return base;
}

}  // namespace reprise
