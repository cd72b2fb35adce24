#include "common/config/keys.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/config/emit.h"
#include "common/config/fields.h"

namespace reprise {
namespace {

using google::protobuf::Message;

std::vector<v1::Algorithm> ParseAlgorithms(std::string_view words) {
  std::vector<v1::Algorithm> algorithms;
  for (const std::string_view word : absl::StrSplit(words, ' ')) {
    ABSL_CHECK(v1::Algorithm_Parse("ALGORITHM_" + absl::AsciiStrToUpper(word), &algorithms.emplace_back())) << word;
  }
  return algorithms;
}

}  // namespace

std::vector<v1::Algorithm> Algorithms() {
  std::vector<v1::Algorithm> algorithms;
  for (int number = 1; number <= v1::Algorithm_MAX; ++number) algorithms.push_back(static_cast<v1::Algorithm>(number));
  return algorithms;
}

std::string AlgorithmWord(v1::Algorithm algorithm) {
  return EnumWord(*v1::Algorithm_descriptor()->FindValueByNumber(algorithm));
}

const std::vector<Key>& Key::All() {
  static const absl::NoDestructor<std::vector<Key>> kKeys([] {
    std::vector<Key> keys;
    Collect(*v1::RunConfig::descriptor(), Key(), keys);
    return keys;
  }());
  return *kKeys;
}

const Key& Key::Named(std::string_view name) {
  const auto key = std::ranges::find(All(), name, &Key::name_);
  ABSL_CHECK(key != All().end()) << name;
  return *key;
}

void Key::Collect(const google::protobuf::Descriptor& type, const Key& section, std::vector<Key>& keys) {
  for (int i = 0; i < type.field_count(); ++i) {
    const auto& field = *type.field(i);
    const auto& options = field.options();
    Key key = section;
    key.name_ += field.name();
    key.fixed_ |= options.GetExtension(v1::fixed);
    if (options.HasExtension(v1::only)) key.readers_ = ParseAlgorithms(options.GetExtension(v1::only));
    if (IsSection(field)) {
      key.name_ += '.';
      key.sections_.push_back(&field);
      Collect(*field.message_type(), key, keys);
      continue;
    }
    for (const std::string& option : options.GetRepeatedExtension(v1::default_for)) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(option, ": ");
      for (const v1::Algorithm algorithm : ParseAlgorithms(parts.first)) key.defaults_[algorithm] = parts.second;
    }
    key.field_ = &field;
    keys.push_back(std::move(key));
  }
}

bool Key::AppliesTo(v1::Algorithm algorithm) const { return std::ranges::count(readers_, algorithm) > 0; }

std::string Key::Line(const v1::RunConfig& config) const { return ToYamlLine(GetField(Section(config), *field_)); }

bool Key::HoldsDefault(const v1::RunConfig& config, v1::Algorithm algorithm) const {
  v1::RunConfig defaults;
  Fill(defaults, algorithm);
  return Line(config) == Line(defaults);
}

void Key::Fill(v1::RunConfig& config, v1::Algorithm algorithm) const {
  if (!defaults_.contains(algorithm)) return;
  Message& section = Section(config);
  if (section.GetReflection()->HasField(section, field_)) return;
  const YamlNode node{.kind = YamlNode::Kind::kPlain, .text = defaults_.at(algorithm)};
  ABSL_CHECK_OK(SetField(section, *field_, {}, node)) << name_;
}

void Key::Clear(v1::RunConfig& config) const {
  Message& section = Section(config);
  section.GetReflection()->ClearField(&section, field_);
}

const Message& Key::Section(const v1::RunConfig& config) const {
  const Message* message = &config;
  for (const auto* field : sections_) message = &message->GetReflection()->GetMessage(*message, field);
  return *message;
}

Message& Key::Section(v1::RunConfig& config) const {
  Message* message = &config;
  for (const auto* field : sections_) message = message->GetReflection()->MutableMessage(message, field);
  return *message;
}

}  // namespace reprise
