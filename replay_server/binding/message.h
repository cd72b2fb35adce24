#ifndef REPLAY_SERVER_BINDING_MESSAGE_H_
#define REPLAY_SERVER_BINDING_MESSAGE_H_

#include <string>

#include "absl/time/time.h"
#include "common/base/status.h"
#include "google/protobuf/json/json.h"
#include "nlohmann/json.hpp"

namespace reprise::replay::binding {

// Reading a field of the wrong type throws. The main loop turns that into INVALID_ARGUMENT.
using Json = nlohmann::json;

struct Message {
  Json fields = Json::object();
  std::string payload;
};

inline absl::Duration Timeout(const Json& fields) { return absl::Seconds(fields.at("timeout").get<double>()); }

template <typename Proto>
absl::StatusOr<Proto> FromJson(const Json& json) {
  Proto proto;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(json.dump(), &proto));
  return proto;
}

inline absl::StatusOr<Json> ToJson(const google::protobuf::Message& proto) {
  std::string text;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      proto, &text, {.always_print_fields_with_no_presence = true, .preserve_proto_field_names = true}));
  return Json::parse(text);
}

}  // namespace reprise::replay::binding

#endif  // REPLAY_SERVER_BINDING_MESSAGE_H_
