#include <csignal>

#include "tests/replay_server/remote_client.h"
#include "tests/replay_server/shard_process.h"

namespace reprise::replay {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::StartsWith;

TEST(Program, StopsCleanlyOnASignalWhileACallWaits) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const ShardProcess shard;
    ASSERT_OK(CreateTable(shard.address(), TestTable(1), kLong));
    const auto sampler = Must(Sampler::Connect({.addresses = {shard.address()}, .table = "test"}));
    EXPECT_TRUE(absl::IsDeadlineExceeded(sampler->Next(kShort).status()));
    kill(shard.process().pid(), signal);
    EXPECT_THAT(shard.process().Wait(kLong), Optional(absl::OkStatus()));
  }
}

TEST(Program, AMistakeIsOneLineAndExitCodeOne) {
  const ShardProcess running;
  for (const std::vector<std::string>& arguments :
       {std::vector<std::string>{}, {"--bogus"}, {"--listen", running.address()}, {"--listen", "127.0.0.1:port"}}) {
    const ShardProcess shard(arguments);
    EXPECT_THAT(shard.first_line(), StartsWith("error: "));
    EXPECT_THAT(shard.process().Wait(kLong).value().message(), HasSubstr("code 1"));
  }
}

}  // namespace
}  // namespace reprise::replay
