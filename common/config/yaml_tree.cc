#include "common/config/yaml_tree.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <limits>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "utf8_validity.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace reprise {
namespace {

using Kind = YamlNode::Kind;

[[noreturn]] void Refuse(int line, const std::string& problem) {
  throw std::invalid_argument(absl::StrCat(line, ": ", problem));
}

// yaml-cpp's messages do not name the causes that cannot be seen in an editor.
std::string_view InvisibleCause(std::string_view text) {
  if (absl::StrContains(text, "\n\t")) return "; indent with spaces, not tabs";
  if (absl::StrContains(text, "\u00a0")) return "; replace the no-break spaces with plain ones";
  if (absl::StrContains(text, '\r') && !absl::StrContains(text, '\n')) return "; end lines with LF or CRLF, not CR";
  return "";
}

// Turns a mapping's children from key, value, key, value into values that hold their keys.
void PairUp(YamlNode& map) {
  std::vector<YamlNode> entries, merged;
  std::set<std::string> keys;
  for (size_t i = 0; i + 1 < map.children.size(); i += 2) {
    const YamlNode& key = map.children[i];
    YamlNode& value = map.children[i + 1];
    if (!key.is_scalar()) Refuse(key.line, "a key must be text");
    if (key.kind == Kind::kPlain && key.text == "<<") {
      if (value.kind != Kind::kMap) Refuse(key.line, "'<<' takes one mapping");
      merged.insert(merged.end(), value.children.begin(), value.children.end());
      continue;
    }
    if (key.kind == Kind::kPlain && value.kind == Kind::kNull && key.text.find_first_of(":=") != std::string::npos) {
      Refuse(key.line, absl::StrCat("'", key.text, "' has no value; write 'key: value', with a space"));
    }
    if (!keys.insert(key.text).second) Refuse(key.line, absl::StrCat("duplicate key '", key.text, "'"));
    value.key = key.text;
    value.line = key.line;
    entries.push_back(std::move(value));
  }
  for (YamlNode& entry : merged) {
    if (keys.insert(entry.key).second) entries.push_back(std::move(entry));
  }
  map.children = std::move(entries);
}

// Builds the tree from events, so that the limits hold while it grows. Exceptions are the only way to stop yaml-cpp.
class TreeBuilder : public YAML::EventHandler {
 public:
  YamlNode TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override { document_line_ = mark.line + 1; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { Add({.line = mark.line + 1}, anchor); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) Refuse(mark.line + 1, "an alias refers to the value that holds it");
    Charge(anchors_[anchor], mark.line + 1, open_.size());
    Attach(anchors_[anchor]);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (!utf8_range::IsStructurallyValid(text)) Refuse(mark.line + 1, "the text is not UTF-8");
    if (tag != "tag:yaml.org,2002:str") CheckUntagged(mark, tag);
    Add({.kind = tag == "?" ? Kind::kPlain : Kind::kQuoted, .text = text, .line = mark.line + 1}, anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    Open(Kind::kList, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    Open(Kind::kMap, mark, tag, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  static void CheckUntagged(const YAML::Mark& mark, const std::string& tag) {
    if (tag.size() > 1) Refuse(mark.line + 1, absl::StrCat("the tag '", tag, "' is not supported"));
  }

  void Charge(const YamlNode& node, int line, size_t depth) {
    if (depth > kMaxYamlDepth) Refuse(line, absl::StrCat("values are nested more than ", kMaxYamlDepth, " deep"));
    bytes_ += 1 + node.key.size() + node.text.size();
    if (bytes_ > kMaxYamlBytes) Refuse(line, absl::StrCat("aliases expand to over ", kMaxYamlBytes / 1024, " KiB"));
    for (const YamlNode& child : node.children) Charge(child, line, depth + 1);
  }

  void Add(YamlNode node, YAML::anchor_t anchor) {
    Charge(node, node.line, open_.size());
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    Attach(std::move(node));
  }

  void Attach(YamlNode node) {
    if (!open_.empty()) {
      open_.back().first.children.push_back(std::move(node));
    } else if (root_.kind == Kind::kNull) {
      root_ = std::move(node);
    } else if (node.kind != Kind::kNull) {
      Refuse(document_line_, "a second YAML document starts here; check for '---' or a wrong indentation");
    }
  }

  void Open(Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    CheckUntagged(mark, tag);
    YamlNode node{.kind = kind, .line = mark.line + 1};
    Charge(node, node.line, open_.size());
    open_.emplace_back(std::move(node), anchor);
  }

  void Close() {
    auto [node, anchor] = std::move(open_.back());
    open_.pop_back();
    if (node.kind == Kind::kMap) PairUp(node);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    Attach(std::move(node));
  }

  YamlNode root_;
  std::vector<std::pair<YamlNode, YAML::anchor_t>> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  size_t bytes_ = 0;
  int document_line_ = 1;
};

std::string WithoutDigitSeparators(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool between_digits =
        i > 0 && i + 1 < text.size() && absl::ascii_isdigit(text[i - 1]) && absl::ascii_isdigit(text[i + 1]);
    if (text[i] != '_' || !between_digits) result += text[i];
  }
  return result;
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string text(kMaxYamlBytes + 1, '\0');
  if (stream) stream.read(text.data(), std::ssize(text));
  if (!stream.is_open() || stream.bad()) return absl::ErrnoToStatus(errno, "cannot read " + path.string());
  text.resize(stream.gcount());
  if (text.size() <= kMaxYamlBytes) return text;
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " is too large for a configuration: the limit is ", kMaxYamlBytes / 1024, " KiB"));
}

absl::StatusOr<YamlNode> ParseYaml(std::string_view text) {
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    TreeBuilder builder;
    // yaml-cpp reads a stray ',' as empty documents without end.
    constexpr int kMostDocuments = 8;
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == kMostDocuments) Refuse(1, "a stray ',' or '---' follows the value");
    }
    return builder.TakeRoot();
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(std::max(error.mark.line, 0) + 1, ": not valid YAML (", error.msg, ")", InvisibleCause(text)));
  } catch (const std::invalid_argument& refusal) {
    return absl::InvalidArgumentError(refusal.what());
  }
}

absl::StatusOr<v1::Value> ResolveScalar(std::string_view text) {
  const std::string word = WithoutDigitSeparators(absl::AsciiStrToLower(text));
  std::string_view magnitude = word;
  const bool negative = absl::ConsumePrefix(&magnitude, "-");
  if (!negative) absl::ConsumePrefix(&magnitude, "+");
  const auto made_of = [&](std::string_view characters) {
    return !magnitude.empty() && magnitude.find_first_not_of(characters) == std::string_view::npos;
  };

  v1::Value value;
  int64_t integer = 0;
  double real = 0;
  if (word == "true" || word == "yes" || word == "on") {
    value.set_boolean(true);
  } else if (word == "false" || word == "no" || word == "off") {
    value.set_boolean(false);
  } else if (word == ".nan") {
    return absl::InvalidArgumentError("must not be NaN");
  } else if (magnitude == ".inf") {
    value.set_real((negative ? -1 : 1) * std::numeric_limits<double>::infinity());
  } else if (made_of("0123456789")) {
    if (!absl::SimpleAtoi(word, &integer)) return absl::InvalidArgumentError("does not fit in 64 bits");
    value.set_integer(integer);
  } else if (magnitude.starts_with("0x") && absl::SimpleHexAtoi(word, &integer)) {
    value.set_integer(integer);
  } else if (made_of("0123456789.e+-") && absl::SimpleAtod(word, &real)) {
    if (!std::isfinite(real)) return absl::InvalidArgumentError("is too large");
    value.set_real(real);
  } else {
    value.set_text(text);
  }
  return value;
}

}  // namespace reprise
