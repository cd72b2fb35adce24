#include "actor/remote/remote_arguments.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "actor/envs/arguments.h"
#include "common/base/status.h"

namespace reprise {
namespace {

constexpr int kMaxProcesses = 1024;
constexpr int kMaxPort = 65535;

absl::StatusOr<std::string> AddressOf(int actor, const std::string& first) {
  if (first.starts_with("unix:")) return actor == 0 ? first : absl::StrCat(first, ".", actor);
  const size_t colon = first.rfind(':');
  int port = 0;
  if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(first.substr(colon + 1), &port) || port < 0 ||
      port > kMaxPort - actor) {
    return absl::InvalidArgumentError(
        absl::StrCat("env.args.listen must be HOST:PORT or unix:PATH, not '", first, "'"));
  }
  return absl::StrCat(first.substr(0, colon + 1), port == 0 ? 0 : port + actor);
}

absl::StatusOr<std::vector<std::string>> Words(const v1::Value& command) {
  if (!command.text().empty()) return std::vector<std::string>{"/bin/sh", "-c", command.text()};
  std::vector<std::string> words;
  for (const v1::Value& word : command.list().items()) {
    if (!word.has_text() && !word.has_integer()) {
      return absl::InvalidArgumentError(absl::StrCat("put word ", words.size() + 1, " of env.args.command in quotes"));
    }
    words.push_back(word.has_text() ? word.text() : absl::StrCat(word.integer()));
  }
  if (!words.empty()) return words;
  return absl::InvalidArgumentError("env.args.command must be a line for the shell, or a list: [PROGRAM, ARGUMENT]");
}

}  // namespace

absl::StatusOr<RemoteArguments> RemoteArguments::Read(const v1::EnvConfig& env, int actor) {
  Arguments given(env);
  const std::string listen = given.Text("listen").value_or("127.0.0.1:0");
  const bool has_command = given.Text("command").has_value();
  RemoteArguments arguments{.processes = given.Integer("processes", 1, 0, kMaxProcesses)};
  ABSL_RETURN_IF_ERROR(given.Finish());
  ABSL_ASSIGN_OR_RETURN(arguments.listen, AddressOf(actor, listen));
  if (has_command) {
    ABSL_ASSIGN_OR_RETURN(arguments.command, Words(env.args().at("command")));
  } else if (env.args().contains("processes")) {
    return absl::InvalidArgumentError("env.args.processes needs env.args.command");
  } else {
    arguments.processes = 0;
  }
  return arguments;
}

}  // namespace reprise
