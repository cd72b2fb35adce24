// `remote` environments, with clients written from environment.proto alone.
#include <cmath>
#include <functional>
#include <future>
#include <set>

#include "absl/time/clock.h"
#include "common/process/private_folder.h"
#include "common/rpc/rpc.h"
#include "common/spec/spec.h"
#include "reprise/v1/environment.grpc.pb.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Two agents that each see a category of 3 and a double.
v1::PlayRequest JoinRequest(int copies = 1) {
  v1::PlayRequest request;
  request.mutable_join()->set_copies(copies);
  v1::EnvironmentSpec& spec = *request.mutable_join()->mutable_spec();
  spec.set_action_count(2);
  spec.set_agent_count(2);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("kind", v1::DATA_TYPE_INT32);
  spec.mutable_observations(0)->add_categories(3);
  *spec.add_observations()->mutable_tensor() = MakeTensorSpec("level", v1::DATA_TYPE_FLOAT64);
  return request;
}

v1::PlayRequest StepsRequest(const std::function<void(v1::Steps&)>& change = [](v1::Steps&) {}) {
  v1::PlayRequest request;
  request.mutable_steps()->add_observations(Bytes<int32_t>({0, 2}));
  request.mutable_steps()->add_observations(Bytes<double>({0.5, -1e10}));
  change(*request.mutable_steps());
  return request;
}

// Runs on the test's thread. The pool only answers inside Next, so Read and Outcome take turns with it.
class Client {
 public:
  Client(const std::string& address, const v1::PlayRequest& first)
      : stub_(v1::EnvironmentService::NewStub(rpc::Connect(address))) {
    context_.set_wait_for_ready(true);
    context_.set_deadline(absl::ToChronoTime(absl::Now() + kPatience));
    stream_ = stub_->Play(&context_);
    Send(first);
  }
  ~Client() { context_.TryCancel(); }

  void Send(const v1::PlayRequest& request) { stream_->Write(request); }
  v1::PlayResponse Read() {
    v1::PlayResponse response;
    EXPECT_TRUE(stream_->Read(&response));
    return response;
  }
  absl::Status Outcome() { return rpc::FromGrpc(stream_->Finish()); }

 private:
  std::unique_ptr<v1::EnvironmentService::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::PlayRequest, v1::PlayResponse>> stream_;
};

class Remote : public testing::Test {
 protected:
  void SetUp() override {
    PoolOptions options = Options("remote", 1, "max_episode_steps: 3");
    options.listen_address = address_;
    options.first_copy = 5;
    auto dialing = std::async(std::launch::async, [&] { return std::make_unique<Client>(address_, JoinRequest()); });
    pool_ = Open(options);
    first_ = dialing.get();
    first_response_ = first_->Read();
  }

  // Lets the pool work until `wait` returns, and expects no arrival meanwhile.
  template <typename Wait>
  auto WhileServing(Wait wait) {
    auto result = std::async(std::launch::async, wait);
    while (result.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      EXPECT_FALSE(Must(pool_->Next(absl::Milliseconds(1), std::nullopt)).has_value());
    }
    return result.get();
  }

  const std::unique_ptr<PrivateFolder> folder_ = Must(PrivateFolder::Create());
  const std::string address_ = folder_->SocketAddress("environments");
  std::unique_ptr<EnvironmentPool> pool_;
  std::unique_ptr<Client> first_;
  v1::PlayResponse first_response_;
};

TEST_F(Remote, PlaysAnEpisodeWithSeveralAgents) {
  EXPECT_EQ(first_response_.commands(), Bytes<uint8_t>({v1::COMMAND_RESET}));
  EXPECT_EQ(first_response_.seeds_size(), 1);
  first_->Send(StepsRequest([](v1::Steps& steps) { steps.set_rewards(Bytes<float>({9, 9})); }));
  const Arrival arrival = Await(*pool_);
  EXPECT_EQ(arrival.first_copy, 5);
  EXPECT_THAT(Values<double>(*arrival.step, 1), ElementsAre(0.5, -1e10));
  EXPECT_THAT(arrival.step->reward, ElementsAre(0, 0));
  EXPECT_THAT(arrival.step->legal, ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(arrival.step->present, ElementsAre(1, 1));

  const auto exchange = [&](uint8_t command, const std::function<void(v1::Steps&)>& change) {
    pool_->Act(0, {1, 0});
    const v1::PlayResponse response = first_->Read();
    EXPECT_EQ(response.commands(), Bytes<uint8_t>({command}));
    EXPECT_EQ(response.actions(), Bytes<int32_t>({1, 0}));
    EXPECT_EQ(response.seeds_size(), 0);
    first_->Send(StepsRequest([&](v1::Steps& steps) {
      v1::Info& info = *steps.add_infos();
      info.set_name("score");
      info.set_value(4);
      change(steps);
    }));
    return *Await(*pool_).step;
  };
  const auto one_dies = [](v1::Steps& steps) {
    steps.set_standings(Bytes<uint8_t>({v1::STANDING_RUNNING, v1::STANDING_TERMINATED}));
    steps.set_legal(Bytes<uint8_t>({0, 1, 0, 0}));
  };
  const auto one_is_absent = [](v1::Steps& steps) { steps.set_present(Bytes<uint8_t>({1, 0})); };
  EXPECT_TRUE(exchange(v1::COMMAND_STEP, one_dies).infos.empty());
  EXPECT_THAT(exchange(v1::COMMAND_STEP, one_is_absent).present, ElementsAre(1, 0));
  const Timestep last = exchange(v1::COMMAND_LAST_STEP, one_is_absent);
  EXPECT_EQ(last.standing[0], v1::STANDING_TRUNCATED);
  EXPECT_THAT(Infos(last), ElementsAre(Pair("score", 4)));
  EXPECT_THAT(exchange(v1::COMMAND_RESET, [](v1::Steps&) {}).present, ElementsAre(1, 1));

  pool_.reset();
  EXPECT_EQ(first_->Outcome(), absl::OkStatus());
}

TEST_F(Remote, ClientsComeAndGoWhileOneStalls) {
  std::set<int32_t> seeds = {first_response_.seeds(0)};
  for (int visit = 0; visit < 20; ++visit) {
    auto visitor = std::make_unique<Client>(address_, JoinRequest());
    EXPECT_TRUE(seeds.insert(WhileServing([&] { return visitor->Read(); }).seeds(0)).second);
    visitor->Send(StepsRequest());
    const Arrival arrival = Await(*pool_, std::nullopt);
    EXPECT_EQ(arrival.group, 1);
    EXPECT_EQ(arrival.first_copy, 6);
    if (visit % 2 == 0) visitor.reset();
    pool_->Act(1, {0, 0});
    visitor.reset();
    EXPECT_EQ(Await(*pool_, 1).step, nullptr);
  }
  EXPECT_EQ(pool_->group_count(), 2);
}

TEST_F(Remote, IgnoresAStateAndARenderingThatNobodyWants) {
  v1::PlayRequest join = JoinRequest();
  *join.mutable_join()->mutable_spec()->mutable_state()->mutable_tensor() =
      MakeTensorSpec("state", v1::DATA_TYPE_UINT8);
  Client client(address_, join);
  EXPECT_FALSE(WhileServing([&] { return client.Read(); }).render());
  client.Send(StepsRequest([](v1::Steps& steps) {
    steps.set_state("s");
    steps.mutable_rendering()->set_text("board");
  }));
  const Timestep step = *Await(*pool_, 1).step;
  EXPECT_EQ(step.observations.size(), 2);
  EXPECT_FALSE(step.rendering.has_value());
}

TEST_F(Remote, RefusesABadJoinAlone) {
  v1::PlayRequest other = JoinRequest();
  other.mutable_join()->mutable_spec()->set_action_count(3);
  v1::PlayRequest empty = JoinRequest();
  empty.mutable_join()->clear_spec();
  const std::pair<v1::PlayRequest, std::string> cases[] = {
      {other, "3 actions"},
      {empty, "observation keys, received 0"},
      {JoinRequest(0), "received 0"},
      {JoinRequest(1 << 30), "expected 1 to 65536 copies"},
      {StepsRequest(), "must be a Join"},
  };
  for (const auto& [request, message] : cases) {
    Client client(address_, request);
    EXPECT_THAT(WhileServing([&] { return client.Outcome(); }).message(), HasSubstr(message));
  }
  first_->Send(StepsRequest());
  EXPECT_NE(Await(*pool_).step, nullptr);
}

TEST_F(Remote, RefusesBadStepsAlone) {
  using Steps = v1::Steps;
  const std::pair<v1::PlayRequest, std::string> cases[] = {
      {JoinRequest(), "must be Steps"},
      {StepsRequest([](Steps& s) { s.add_observations(); }), "expected 2 observations, received 3"},
      {StepsRequest([](Steps& s) { s.set_observations(0, "abc"); }), "8 bytes for 2 x kind: int32[], received 3"},
      {StepsRequest([](Steps& s) { s.set_observations(0, Bytes<int32_t>({0, 3})); }),
       "agent 1: element 0 of 'kind' is category 3, expected 0 to 2"},
      {StepsRequest([](Steps& s) { s.set_observations(0, Bytes<int32_t>({-1, 0})); }), "is category -1"},
      {StepsRequest([](Steps& s) { s.set_observations(1, Bytes<double>({1e300, 0})); }), "'level' is 1e+300"},
      {StepsRequest([](Steps& s) { s.set_rewards(Bytes<float>({0, NAN})); }), "agent 1: the reward is nan"},
      {StepsRequest([](Steps& s) { s.set_rewards("a"); }), "8 bytes of 'rewards', received 1"},
      {StepsRequest([](Steps& s) { s.set_standings(Bytes<uint8_t>({1, 0})); }), "the standing is 0"},
      {StepsRequest([](Steps& s) { s.set_legal(Bytes<uint8_t>({1, 1, 0, 0})); }), "agent 1: the action mask is empty"},
      {StepsRequest([](Steps& s) { s.set_legal(Bytes<uint8_t>({1, 2, 1, 1})); }), "is 2, expected 0 or 1"},
      {StepsRequest([](Steps& s) { s.set_present(Bytes<uint8_t>({0, 0})); }), "no agent is running after the reset"},
      {StepsRequest([](Steps& s) { s.add_infos()->set_copy(1); }), "an info needs a copy below 1"},
  };
  for (const auto& [request, message] : cases) {
    Client client(address_, JoinRequest());
    const absl::Status outcome = WhileServing([&] {
      client.Read();
      client.Send(request);
      return client.Outcome();
    });
    EXPECT_EQ(outcome.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(outcome.message(), HasSubstr(message));
  }
  first_->Send(StepsRequest());
  EXPECT_NE(Await(*pool_).step, nullptr);
}

}  // namespace
}  // namespace reprise
