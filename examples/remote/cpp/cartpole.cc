// CartPole as a remote client, built against an installed Reprise.
#include <grpcpp/create_channel.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numbers>
#include <random>
#include <vector>

#include "reprise/v1/environment.grpc.pb.h"

namespace {

namespace v1 = reprise::v1;

constexpr int kCopies = 32;

struct CartPole {
  void Reset() {
    for (float& value : state) value = std::uniform_real_distribution(-0.05F, 0.05F)(random);
  }

  void Step(int32_t action) {
    const auto [x, speed, angle, spin] = state;
    const float sine = std::sin(angle);
    const float cosine = std::cos(angle);
    const float push = ((action == 1 ? 10.0F : -10.0F) + 0.05F * spin * spin * sine) / 1.1F;
    const float turn = (9.8F * sine - cosine * push) / (0.5F * (4.0F / 3 - 0.1F * cosine * cosine / 1.1F));
    const float acceleration = push - 0.05F * turn * cosine / 1.1F;
    state = {x + 0.02F * speed, speed + 0.02F * acceleration, angle + 0.02F * spin, spin + 0.02F * turn};
  }

  bool HasFallen() const { return std::abs(state[0]) > 2.4 || std::abs(state[2]) > 12 * std::numbers::pi / 180; }

  std::mt19937 random;
  std::array<float, 4> state{};
};

v1::PlayRequest Join() {
  v1::PlayRequest request;
  request.mutable_join()->set_copies(kCopies);
  v1::EnvironmentSpec& spec = *request.mutable_join()->mutable_spec();
  spec.set_action_count(2);
  spec.set_agent_count(1);
  v1::TensorSpec& state = *spec.add_observations()->mutable_tensor();
  state.set_name("observation");
  state.set_data_type(v1::DATA_TYPE_FLOAT32);
  state.add_shape(4);
  return request;
}

v1::PlayRequest Obey(const v1::PlayResponse& response, std::vector<CartPole>& copies) {
  constexpr float kReward = 1;  // It counts as 0 after a reset.
  v1::PlayRequest request;
  v1::Steps& steps = *request.mutable_steps();
  steps.add_observations();
  for (size_t i = 0; i < copies.size(); ++i) {
    CartPole& copy = copies[i];
    int32_t action = 0;
    std::memcpy(&action, &response.actions()[i * sizeof(action)], sizeof(action));
    if (response.commands()[i] == v1::COMMAND_RESET) {
      copy.Reset();
    } else {
      copy.Step(action);
    }
    steps.mutable_observations(0)->append(reinterpret_cast<const char*>(&copy.state), sizeof(copy.state));
    steps.mutable_rewards()->append(reinterpret_cast<const char*>(&kReward), sizeof(kReward));
    steps.mutable_standings()->push_back(copy.HasFallen() ? v1::STANDING_TERMINATED : v1::STANDING_RUNNING);
  }
  return request;
}

}  // namespace

int main() {
  const char* address = std::getenv("REPRISE_ADDRESS");
  if (address == nullptr) {
    std::cerr << "set REPRISE_ADDRESS to the address that Reprise printed\n";
    return 1;
  }
  const auto stub = v1::EnvironmentService::NewStub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  context.set_wait_for_ready(true);
  const auto stream = stub->Play(&context);
  stream->Write(Join());
  std::vector<CartPole> copies;
  for (v1::PlayResponse response; stream->Read(&response);) {
    for (const int32_t seed : response.seeds()) copies.push_back({std::mt19937(seed)});
    stream->Write(Obey(response, copies));
  }
  const grpc::Status status = stream->Finish();
  if (!status.ok()) std::cerr << status.error_message() << "\n";
  return status.ok() ? 0 : 1;
}
