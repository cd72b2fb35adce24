// reprise-bridge SOCKET FILE: the replay client of one Python object, which starts it with those two descriptors.
//
// It is a process and not a library because gRPC needs a newer libstdc++ than many a Python has already loaded, and
// does not survive a fork.
#include <malloc.h>

#include <iostream>
#include <string>
#include <string_view>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "replay_server/binding/channel.h"
#include "replay_server/binding/message.h"
#include "replay_server/binding/shared_sampler.h"
#include "replay_server/binding/shared_writer.h"
#include "replay_server/client/tables.h"
#include "replay_server/format/settings.h"

namespace reprise::replay::binding {
namespace {

template <typename Proto>
absl::StatusOr<Message> ToMessage(const absl::StatusOr<Proto>& response) {
  ABSL_RETURN_IF_ERROR(response.status());
  ABSL_ASSIGN_OR_RETURN(const Json json, ToJson(*response));
  return Message{{{"response", json}}};
}

absl::StatusOr<Message> CallShard(const std::string& call, const Json& fields) {
  const std::string address = fields.at("address");
  const absl::Duration timeout = Timeout(fields);
  if (call == "list_tables") return ToMessage(ListTables(address, timeout));
  if (call == "snapshot") return ToMessage(Snapshot(address, timeout));
  if (call == "create_table") {
    ABSL_ASSIGN_OR_RETURN(const auto table, FromJson<v1::TableSpec>(fields.at("request")));
    ABSL_RETURN_IF_ERROR(CreateTable(address, table, timeout));
    return Message{};
  }
  if (call == "check_layout") {
    ABSL_ASSIGN_OR_RETURN(const auto existing, FromJson<v1::TableSpec>(fields.at("request").at("existing")));
    ABSL_ASSIGN_OR_RETURN(const auto table, FromJson<v1::TableSpec>(fields.at("request").at("table")));
    ABSL_RETURN_IF_ERROR(
        WithContext(ExpectSameLayout(existing, HasColumns(table) ? table : WithColumns(table, existing)),
                    "replay shard " + address));
    return Message{};
  }
  if (call == "update_priorities") {
    ABSL_ASSIGN_OR_RETURN(const auto request, FromJson<v1::UpdatePrioritiesRequest>(fields.at("request")));
    ABSL_RETURN_IF_ERROR(UpdatePriorities(address, request, timeout));
    return Message{};
  }
  if (call == "delete_items") {
    ABSL_ASSIGN_OR_RETURN(const auto request, FromJson<v1::DeleteItemsRequest>(fields.at("request")));
    ABSL_ASSIGN_OR_RETURN(const int64_t deleted, DeleteItems(address, request, timeout));
    return Message{{{"response", deleted}}};
  }
  return absl::UnimplementedError(absl::StrCat("reprise-bridge has no call '", call, "'"));
}

class Bridge {
 public:
  Bridge(int socket, int file) : channel_(socket, file) {}

  void Serve() {
    while (const std::optional<Channel::Request> request = channel_.Receive()) {
      absl::StatusOr<Message> reply = Answer(*request);
      if (!reply.ok()) {
        const absl::Status error = reply.status();
        reply = Message{{{"code", absl::StatusCodeToString(error.code())}, {"message", error.message()}}};
      }
      channel_.Reply(reply->fields.dump(-1, ' ', false, Json::error_handler_t::replace), reply->payload);
    }
  }

 private:
  absl::StatusOr<Message> Answer(const Channel::Request& request) try {
    const Json fields = Json::parse(request.text);
    const std::string call = fields.at("call");
    if (call == "write") return writer_.Write(fields);
    if (call == "next") return sampler_.Next(fields);
    if (call == "reprioritize") return sampler_.UpdatePriorities(fields, request.payload);
    if (call == "open_writer") return writer_.Open(channel_, fields);
    if (call == "open_sampler") return sampler_.Open(channel_, fields);
    return CallShard(call, fields);
  } catch (const Json::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }

  Channel channel_;
  SharedWriter writer_;
  SharedSampler sampler_;
};

}  // namespace
}  // namespace reprise::replay::binding

int main(int argc, char** argv) {
  int socket = -1;
  int file = -1;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &socket) || !absl::SimpleAtoi(argv[2], &file)) {
    std::cerr << "error: only the Python package starts reprise-bridge\n";
    return 1;
  }
  // Messages then reuse warm pages.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);  // gRPC's own logs would repeat our errors.
  reprise::replay::binding::Bridge(socket, file).Serve();
}
