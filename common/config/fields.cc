#include "common/config/fields.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/status.h"

namespace reprise {
namespace {

using google::protobuf::DownCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Kind = YamlNode::Kind;

absl::Status Expected(std::string_view what, const YamlNode& node) {
  constexpr size_t kLongestQuote = 80;
  const std::string got = node.is_scalar()           ? absl::StrCat("'", node.text.substr(0, kLongestQuote), "'")
                          : node.kind == Kind::kList ? "a list"
                          : node.kind == Kind::kMap  ? "a mapping"
                                                     : "empty";
  return absl::InvalidArgumentError(absl::StrCat("must be ", what, ", not ", got));
}

absl::StatusOr<v1::Value> ToValue(const YamlNode& node) {
  if (node.kind == Kind::kPlain) return ResolveScalar(node.text);
  v1::Value value;
  if (node.kind == Kind::kQuoted) value.set_text(node.text);
  if (node.kind == Kind::kList) value.mutable_list();
  if (node.kind == Kind::kMap) value.mutable_map();
  for (const YamlNode& child : node.children) {
    v1::Value& slot =
        value.has_list() ? *value.mutable_list()->add_items() : (*value.mutable_map()->mutable_entries())[child.key];
    ABSL_ASSIGN_OR_RETURN(slot, ToValue(child));
  }
  return value;
}

// An integer or a real, as the field's type asks, within the field's range.
absl::StatusOr<v1::Value> ToNumber(const FieldDescriptor& field, const YamlNode& node) {
  const bool whole = field.cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE;
  ABSL_ASSIGN_OR_RETURN(v1::Value value, ResolveScalar(node.text));
  const double number = value.has_integer() ? static_cast<double>(value.integer()) : value.real();
  if (!value.has_integer() && !value.has_real()) return Expected(whole ? "a whole number" : "a number", node);
  if (!std::isfinite(number)) return Expected("finite", node);
  if (whole && number != std::trunc(number)) return Expected("a whole number", node);

  double limit = std::numeric_limits<double>::max();
  if (whole && value.has_real()) limit = 9e15;  // Reals stop being exact soon after.
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT32) limit = std::numeric_limits<int32_t>::max();
  const auto& options = field.options();
  const double least = options.HasExtension(v1::minimum) ? options.GetExtension(v1::minimum) : -limit;
  const double most = options.HasExtension(v1::maximum) ? options.GetExtension(v1::maximum) : limit;
  if (number < least) return Expected(absl::StrFormat("at least %.15g", least), node);
  if (number > most) return Expected(absl::StrFormat("at most %.15g", most), node);

  if (!whole) value.set_real(number);
  if (whole && value.has_real()) value.set_integer(static_cast<int64_t>(number));
  return value;
}

// Sets a single field, or adds to a repeated one. The key's type is known here, so quotes change nothing.
absl::Status Store(Message& message, const FieldDescriptor& field, const YamlNode& node) {
  using Reflection = google::protobuf::Reflection;
  const Reflection& reflection = *message.GetReflection();
  const auto store = [&]<typename T>(void (Reflection::*set)(Message*, const FieldDescriptor*, T) const,
                                     void (Reflection::*add)(Message*, const FieldDescriptor*, T) const, T value) {
    (reflection.*(field.is_repeated() ? add : set))(&message, &field, std::move(value));
    return absl::OkStatus();
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32: {
      ABSL_ASSIGN_OR_RETURN(const v1::Value value, ToNumber(field, node));
      return store(&Reflection::SetInt32, &Reflection::AddInt32, static_cast<int32_t>(value.integer()));
    }
    case FieldDescriptor::CPPTYPE_INT64: {
      ABSL_ASSIGN_OR_RETURN(const v1::Value value, ToNumber(field, node));
      return store(&Reflection::SetInt64, &Reflection::AddInt64, value.integer());
    }
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      ABSL_ASSIGN_OR_RETURN(const v1::Value value, ToNumber(field, node));
      return store(&Reflection::SetDouble, &Reflection::AddDouble, value.real());
    }
    case FieldDescriptor::CPPTYPE_BOOL: {
      const absl::StatusOr<v1::Value> value = ResolveScalar(node.text);
      if (!value.ok() || !value->has_boolean()) return Expected("true or false", node);
      return store(&Reflection::SetBool, &Reflection::AddBool, value->boolean());
    }
    case FieldDescriptor::CPPTYPE_STRING:
      if (!node.is_scalar()) return Expected("text", node);
      return store.operator()<std::string>(&Reflection::SetString, &Reflection::AddString, node.text);
    case FieldDescriptor::CPPTYPE_ENUM: {
      const absl::StatusOr<v1::Value> value = ResolveScalar(node.text);
      std::string_view word = node.text;
      if (value.ok() && value->has_boolean()) word = value->boolean() ? "on" : "off";
      std::vector<std::string> words;
      for (int i = 1; i < field.enum_type()->value_count(); ++i) {
        const auto& choice = *field.enum_type()->value(i);
        words.push_back(EnumWord(choice));
        if (absl::EqualsIgnoreCase(words.back(), word)) {
          return store(&Reflection::SetEnumValue, &Reflection::AddEnumValue, choice.number());
        }
      }
      return Expected(absl::StrCat(words.size() > 1 ? "one of " : "", absl::StrJoin(words, ", ")), node);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE: {
      ABSL_ASSIGN_OR_RETURN(const v1::Value value, ToValue(node));
      (field.is_repeated() ? reflection.AddMessage(&message, &field) : reflection.MutableMessage(&message, &field))
          ->CopyFrom(value);
      return absl::OkStatus();
    }
    default:
      ABSL_LOG(FATAL) << field.full_name() << " has a type that configurations do not support";
  }
}

v1::Value LoadMessage(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (&type == v1::Value::descriptor()) return DownCastMessage<v1::Value>(message);
  v1::Value value;
  auto& entries = *value.mutable_map()->mutable_entries();
  for (int i = 0; i < type.field_count(); ++i) entries[type.field(i)->name()] = GetField(message, *type.field(i));
  return value;
}

// A single field, or item `index` of a repeated one.
v1::Value Load(const Message& message, const FieldDescriptor* field, int index) {
  const auto& from = *message.GetReflection();
  const bool item = field->is_repeated();
  v1::Value value;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      value.set_integer(item ? from.GetRepeatedInt32(message, field, index) : from.GetInt32(message, field));
      return value;
    case FieldDescriptor::CPPTYPE_INT64:
      value.set_integer(item ? from.GetRepeatedInt64(message, field, index) : from.GetInt64(message, field));
      return value;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      value.set_real(item ? from.GetRepeatedDouble(message, field, index) : from.GetDouble(message, field));
      return value;
    case FieldDescriptor::CPPTYPE_BOOL:
      value.set_boolean(item ? from.GetRepeatedBool(message, field, index) : from.GetBool(message, field));
      return value;
    case FieldDescriptor::CPPTYPE_STRING:
      value.set_text(item ? from.GetRepeatedString(message, field, index) : from.GetString(message, field));
      return value;
    case FieldDescriptor::CPPTYPE_ENUM:
      value.set_text(EnumWord(*(item ? from.GetRepeatedEnum(message, field, index) : from.GetEnum(message, field))));
      return value;
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return LoadMessage(item ? from.GetRepeatedMessage(message, field, index) : from.GetMessage(message, field));
    default:
      ABSL_LOG(FATAL) << field->full_name() << " has a type that configurations do not support";
  }
}

absl::Status SetMap(Message& message, const FieldDescriptor& field, absl::Span<const std::string> inner_keys,
                    const YamlNode& node) {
  if (inner_keys.empty() && node.kind != Kind::kMap && node.kind != Kind::kNull) return Expected("a mapping", node);
  v1::Value map = GetField(message, field);
  v1::Value* target = &map;
  for (const std::string& key : inner_keys) {
    if (!target->has_map() && target->kind_case() != v1::Value::KIND_NOT_SET) {
      return absl::InvalidArgumentError("lies inside a value that is not a mapping");
    }
    target = &(*target->mutable_map()->mutable_entries())[key];
  }
  ABSL_ASSIGN_OR_RETURN(*target, ToValue(node));

  message.GetReflection()->ClearField(&message, &field);
  for (const auto& [key, value] : map.map().entries()) {
    Message* entry = message.GetReflection()->AddMessage(&message, &field);
    entry->GetReflection()->SetString(entry, field.message_type()->map_key(), key);
    entry->GetReflection()->MutableMessage(entry, field.message_type()->map_value())->CopyFrom(value);
  }
  return absl::OkStatus();
}

}  // namespace

std::string EnumWord(const google::protobuf::EnumValueDescriptor& value) {
  const size_t prefix = value.type()->value(0)->name().rfind('_') + 1;
  return absl::AsciiStrToLower(value.name().substr(prefix));
}

bool IsSection(const FieldDescriptor& field) {
  return field.message_type() != nullptr && !field.is_repeated() && field.message_type() != v1::Value::descriptor();
}

std::vector<std::string> AllKeys(const google::protobuf::Descriptor& type) {
  std::vector<std::string> keys;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    keys.emplace_back(field.name());
    if (!IsSection(field)) continue;
    for (const std::string& key : AllKeys(*field.message_type())) keys.push_back(absl::StrCat(field.name(), ".", key));
  }
  return keys;
}

v1::Value GetField(const Message& message, const FieldDescriptor& field) {
  const auto& reflection = *message.GetReflection();
  v1::Value value;
  if (field.is_map()) {
    auto& entries = *value.mutable_map()->mutable_entries();
    for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
      const Message& entry = reflection.GetRepeatedMessage(message, &field, i);
      entries[Load(entry, field.message_type()->map_key(), 0).text()] =
          Load(entry, field.message_type()->map_value(), 0);
    }
  } else if (field.is_repeated()) {
    v1::ValueList& list = *value.mutable_list();
    for (int i = 0; i < reflection.FieldSize(message, &field); ++i) *list.add_items() = Load(message, &field, i);
  } else if (field.has_default_value() || reflection.HasField(message, &field)) {
    value = Load(message, &field, 0);
  }
  return value;
}

absl::Status SetField(Message& message, const FieldDescriptor& field, absl::Span<const std::string> inner_keys,
                      const YamlNode& node) {
  if (field.is_map()) return SetMap(message, field, inner_keys, node);
  message.GetReflection()->ClearField(&message, &field);
  // An empty value for a key with a default is more likely an unset shell variable than a wish for the default.
  if (node.kind == Kind::kNull && !field.has_default_value()) return absl::OkStatus();
  if (!field.is_repeated() || node.kind != Kind::kList) return Store(message, field, node);
  for (const YamlNode& item : node.children) ABSL_RETURN_IF_ERROR(Store(message, field, item));
  return absl::OkStatus();
}

}  // namespace reprise
