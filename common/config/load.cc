#include <algorithm>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"
#include "common/config/config.h"
#include "common/config/fields.h"
#include "common/config/hints.h"
#include "common/config/idle_keys.h"
#include "common/config/keys.h"
#include "common/config/layer.h"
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
  bool is_rl4j = false;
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
    return AppliedFile{std::move(origins), {config.algorithm()}, /*is_rl4j=*/true};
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

// The configuration as it stood after each layer but the last, which is all the overrides together.
struct History {
  // As it stood after the layer that last set `key`. Null for a key of the last layer.
  const v1::RunConfig* WhenSet(const std::string& key) const {
    if (overridden.contains(key)) return nullptr;
    return file.origins.contains(key) ? &after_file : &base;
  }

  v1::RunConfig base;
  AppliedFile file;
  v1::RunConfig after_file;
  KeyOrigins overridden;
};

absl::Status RefuseInapplicable(const Key& key, const std::string& origin, v1::Algorithm algorithm) {
  std::vector<std::string> readers;
  for (const v1::Algorithm reader : key.readers()) readers.push_back(AlgorithmWord(reader));
  const auto counterpart = Counterpart(key.name(), algorithm);
  return absl::InvalidArgumentError(absl::StrCat(
      origin, ": ", key.name(), " applies only to ", absl::StrJoin(readers, ", "), ", and the algorithm is ",
      AlgorithmWord(algorithm), "; remove it, or override it with its default, ", key.name(), "=", key.Line({}),
      "; the nearest valid key is '", counterpart.value_or("algorithm"), "'",
      counterpart ? "" : absl::StrCat(", as in algorithm=", readers[0])));
}

// A key that only spells out a default is no wish of the user's, so it does not keep them from another algorithm. Nor
// does one that was set for the algorithm of an earlier layer.
absl::Status DropInapplicable(const History& history, const KeyOrigins& origins, v1::RunConfig& config,
                              std::vector<std::string>& dropped) {
  for (const Key& key : Key::All()) {
    if (key.AppliesTo(config.algorithm())) continue;
    const auto holds_default = [&](v1::Algorithm algorithm) { return key.HoldsDefault(config, algorithm); };
    if (origins.contains(key.name()) && key.Line(config) != key.Line({}) &&
        std::ranges::none_of(history.file.written_for, holds_default)) {
      const v1::RunConfig* then = history.WhenSet(key.name());
      if (then == nullptr || !key.AppliesTo(then->algorithm())) {
        return RefuseInapplicable(key, origins.at(key.name()), config.algorithm());
      }
      dropped.push_back(key.name());
    }
    key.Clear(config);
  }
  return absl::OkStatus();
}

// Resets the keys that a later layer took the effect from. ValidateConfig refuses other idle keys.
void DropSuperseded(const History& history, v1::RunConfig& config, std::vector<std::string>& dropped) {
  for (const IdleKey& idle : IdleKeys(config)) {
    const v1::RunConfig* then = history.WhenSet(idle.name);
    if (then == nullptr) continue;
    v1::RunConfig filled = *then;
    FillDefaults(filled);
    if (std::ranges::count(IdleKeys(filled), idle.name, &IdleKey::name) > 0) continue;
    Key::Named(idle.name).Clear(config);
    dropped.push_back(idle.name);
  }
  FillDefaults(config);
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
  History history;
  history.base = base;
  if (file.has_value()) {
    ABSL_ASSIGN_OR_RETURN(history.file, ApplyFile(*file, base));
  }
  history.after_file = base;
  KeyOrigins all = history.file.origins;
  for (const std::string& text : overrides) {
    ABSL_ASSIGN_OR_RETURN(const KeyOrigins latest, ApplyOverride(text, base));
    for (const auto& [key, origin] : latest) all[key] = history.overridden[key] = origin;
  }
  std::vector<std::string> dropped;
  ABSL_RETURN_IF_ERROR(DropInapplicable(history, all, base, dropped));
  FillDefaults(base);
  if (history.file.is_rl4j) FitRl4jReplay(history.overridden, base);
  DropSuperseded(history, base, dropped);
  if (!dropped.empty())
    std::cerr << "Dropped, as later settings leave no use for them: " << absl::StrJoin(dropped, ", ") << "\n";
  if (origins != nullptr) *origins = std::move(all);
  return base;
}

}  // namespace reprise
