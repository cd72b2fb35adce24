#include "replay_server/tables_file/tables_file.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status.h"
#include "common/config/fields.h"
#include "common/config/nearest.h"
#include "common/config/yaml_tree.h"
#include "common/spec/spec.h"
#include "replay_server/format/table_format.h"

namespace reprise::replay {
namespace {

using Kind = YamlNode::Kind;

constexpr char kVersion[] = "1";

// The file's name goes before it.
absl::Status Error(const YamlNode& node, std::string_view problem) {
  return absl::InvalidArgumentError(absl::StrCat(node.line, ": ", problem));
}

// Some keys have other names in Python and in other replay servers.
std::string Suggest(const std::string& key, const std::vector<std::string>& keys) {
  const std::map<std::string, std::string> meanings = {
      {"sampler", "selector"},    {"max_size", "capacity_items"}, {"extras", "item_columns"}, {"window", "window_rows"},
      {"columns", "row_columns"}, {"signature", "row_columns"},   {"rate_limiter", "limiter"}};
  const auto found = meanings.find(key);
  const std::string meant = found == meanings.end() ? "limiter." + key : found->second;
  return std::ranges::count(keys, meant) > 0 ? meant : Nearest(key, keys);
}

// Calls visit(key, value) for each entry of a mapping, whose keys must be among `keys`. Case and '-' for '_' are free.
absl::Status ForEachKey(const YamlNode& map, const std::vector<std::string>& keys,
                        absl::FunctionRef<absl::Status(const std::string&, const YamlNode&)> visit) {
  if (map.kind != Kind::kMap && map.kind != Kind::kNull) {
    return Error(map, absl::StrCat("expected keys such as '", keys[0], ": ...'"));
  }
  std::set<std::string> seen;
  for (const YamlNode& entry : map.children) {
    const std::string key = absl::StrReplaceAll(absl::AsciiStrToLower(entry.key), {{"-", "_"}});
    if (std::ranges::count(keys, key) == 0) {
      return Error(entry,
                   absl::StrCat("unknown key '", entry.key, "'; the nearest valid key is '", Suggest(key, keys), "'"));
    }
    if (!seen.insert(key).second) return Error(entry, absl::StrCat("duplicate key '", key, "'"));
    ABSL_RETURN_IF_ERROR(visit(key, entry));
  }
  return absl::OkStatus();
}

absl::Status Set(google::protobuf::Message& message, std::string_view field, const YamlNode& node) {
  if (node.kind == Kind::kNull) return Error(node, absl::StrCat(node.key, " has no value"));
  const absl::Status status = SetField(message, *message.GetDescriptor()->FindFieldByName(field), {}, node);
  return status.ok() ? status : Error(node, absl::StrCat(node.key, " ", status.message()));
}

absl::Status ReadColumns(const YamlNode& map, bool of_rows, v1::TableSpec& table) {
  if (map.kind != Kind::kMap) return Error(map, "expected columns such as 'reward: {dtype: float32}'");
  std::vector<std::string> keys = {"dtype", "shape"};
  if (of_rows) keys.emplace_back("compressed");
  // By name, as Python orders them: order is part of a table's layout, and means nothing in a mapping.
  std::multimap<std::string_view, const YamlNode&> by_name;
  for (const YamlNode& node : map.children) by_name.emplace(node.key, node);
  for (const YamlNode& node : std::views::values(by_name)) {
    v1::ColumnSpec column;
    v1::TensorSpec& tensor = *column.mutable_tensor();
    tensor.set_name(node.key);
    ABSL_RETURN_IF_ERROR(ForEachKey(node, keys, [&](const std::string& key, const YamlNode& value) {
      return key == "compressed" ? Set(column, key, value) : Set(tensor, key == "dtype" ? "data_type" : key, value);
    }));
    if (const absl::Status status = reprise::Validate(tensor); !status.ok()) return Error(node, status.message());
    of_rows ? table.add_row_columns()->Swap(&column) : table.add_item_columns()->Swap(&tensor);
  }
  return absl::OkStatus();
}

absl::Status SetTableKey(const std::string& key, const YamlNode& node, v1::TableSpec& table) {
  if (key == "row_columns" || key == "item_columns") return ReadColumns(node, key == "row_columns", table);
  if (key == "limiter") {
    return ForEachKey(
        node, AllKeys(*v1::LimiterSpec::descriptor()),
        [&](const std::string& inner, const YamlNode& value) { return Set(*table.mutable_limiter(), inner, value); });
  }
  if (key.starts_with("limiter.")) return Set(*table.mutable_limiter(), key.substr(key.find('.') + 1), node);
  if (key != "seed") return Set(table, key, node);
  const absl::StatusOr<v1::Value> seed = ResolveScalar(node.text);
  if (!seed.ok() || !seed->has_integer() || seed->integer() < 0) {
    return Error(node, "seed must be a whole number that is not negative");
  }
  table.set_seed(seed->integer());
  return absl::OkStatus();
}

// The key that a message from Validate starts with, or else the table.
const YamlNode& Blame(const YamlNode& node, std::string_view problem) {
  for (const YamlNode& child : node.children) {
    if (problem.find(absl::StrCat("': ", child.key, " must")) != std::string_view::npos) return child;
    if (const YamlNode& inner = Blame(child, problem); &inner != &child) return inner;
  }
  return node;
}

absl::StatusOr<v1::TableSpec> ReadTable(const YamlNode& node) {
  v1::TableSpec table;
  table.set_name(node.key);
  table.set_selector(v1::SELECTOR_UNIFORM);
  table.set_priority_exponent(1);
  std::vector<std::string> keys = AllKeys(*v1::TableSpec::descriptor());
  if (!node.key.empty()) std::erase(keys, "name");
  bool has_capacity = false;
  ABSL_RETURN_IF_ERROR(ForEachKey(node, keys, [&](const std::string& key, const YamlNode& value) {
    has_capacity |= key == "capacity_items";
    return SetTableKey(key, value, table);
  }));
  if (!has_capacity) return Error(node, NameOf(table) + " needs capacity_items");
  if (HasColumns(table) && table.window_rows() == 0) table.set_window_rows(1);
  const absl::Status status = Validate(table);
  if (!status.ok()) return Error(Blame(node, status.message()), status.message());
  return table;
}

absl::StatusOr<std::vector<v1::TableSpec>> ReadTables(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const YamlNode root, ParseYaml(text));
  std::vector<v1::TableSpec> tables;
  const auto visit = [&](const std::string& key, const YamlNode& value) -> absl::Status {
    if (key == kConfigVersionKey) {
      if (value.text == kVersion) return absl::OkStatus();
      return Error(value,
                   absl::StrCat(key, " is '", value.text, "', and this version of Reprise reads only ", kVersion));
    }
    // A mapping by name, or a list of tables that each have a `name`.
    for (const YamlNode& node : value.children) {
      ABSL_ASSIGN_OR_RETURN(v1::TableSpec table, ReadTable(node));
      if (std::ranges::count(tables, table.name(), &v1::TableSpec::name) > 0) {
        return Error(node, absl::StrCat("two tables are named '", table.name(), "'"));
      }
      tables.push_back(std::move(table));
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(ForEachKey(root, {"tables", kConfigVersionKey}, visit));
  if (tables.empty()) return Error(root, "it has no tables; write 'tables: {NAME: {capacity_items: 1000}}'");
  return tables;
}

}  // namespace

absl::StatusOr<std::vector<v1::TableSpec>> ReadTablesFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  absl::StatusOr<std::vector<v1::TableSpec>> tables = ReadTables(text);
  if (!tables.ok()) return absl::InvalidArgumentError(absl::StrCat(path.string(), ":", tables.status().message()));
  return tables;
}

}  // namespace reprise::replay
