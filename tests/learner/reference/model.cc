#include "tests/learner/reference/model.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/gru_cell.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/lstm_cell.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <map>
#include <utility>

#include "common/spec/agents.h"
#include "common/spec/algorithm.h"
#include "common/spec/spec.h"

namespace reprise::reference {
namespace {

// [rows, items, ...] -> [count, items, elements]
at::Tensor Flat(const at::Tensor& x, int64_t from, int64_t count) {
  return x.narrow(0, from, count).reshape({count, x.size(1), -1});
}

std::vector<int32_t> Repeated(const google::protobuf::RepeatedField<int32_t>& values, int times = 1) {
  std::vector<int32_t> all;
  while (times-- > 0) all.insert(all.end(), values.begin(), values.end());
  return all;
}

}  // namespace

Batch::Batch(const ModelPlan& plan, const HostBatch& host)
    : states(at::zeros({host.items, plan.tape.slots, plan.StateWidth()}, at::kDouble)),
      weights(at::from_blob(host.weights(), {host.items}).to(at::kDouble)) {
  const std::map<v1::DataType, at::ScalarType> types = {
      {v1::DATA_TYPE_BOOL, at::kByte},     {v1::DATA_TYPE_UINT8, at::kByte}, {v1::DATA_TYPE_INT8, at::kChar},
      {v1::DATA_TYPE_INT32, at::kInt},     {v1::DATA_TYPE_UINT32, at::kInt}, {v1::DATA_TYPE_FLOAT32, at::kFloat},
      {v1::DATA_TYPE_FLOAT64, at::kDouble}};
  for (const v1::TensorSpec& spec : plan.tape.columns) {
    std::vector<int64_t> shape = {host.items, host.rows};
    shape.insert(shape.end(), spec.shape().begin(), spec.shape().end());
    const at::Tensor raw =
        at::from_blob(host.Column<void>(static_cast<int>(columns.size())), shape, types.at(spec.data_type()));
    columns.push_back(raw.transpose(0, 1).to(at::kDouble).contiguous());
  }
  acts = columns[kPresentColumn] * columns[kStandingColumn].eq(+v1::STANDING_RUNNING);
  bootstraps = columns[kPresentColumn] * columns[kStandingColumn].ne(+v1::STANDING_TERMINATED);
  if (plan.StateWidth() > 0) states.copy_(at::from_blob(host.states(), states.sizes()));
  for (int network = 0; network < std::ssize(plan.networks); ++network) {
    for (const int agent : plan.networks[network].agents) {
      seats.push_back(plan.spec.turn_based()
                          ? Seat{network, 0, columns[plan.tape.agent][0].select(1, 0).eq(agent).to(at::kDouble)}
                          : Seat{network, agent, at::ones({host.items}, at::kDouble)});
    }
  }
}

Units::Units(const v1::RunConfig& config, const Batch& batch, double reward_scale)
    : acts(batch.acts),
      bootstraps(batch.bootstraps),
      rewards(batch.columns[kRewardColumn] * reward_scale * config.learner().reward_factor()) {
  if (!IsTeam(config.algorithm())) return;
  acts = acts.amax(2, true);
  bootstraps = bootstraps.amax(2, true);
  rewards = rewards.sum(2, true) / (config.env().team_reward() == v1::TEAM_REWARD_MEAN ? std::ssize(batch.seats) : 1);
}

Model::Model(const ModelPlan& plan, at::Tensor values, const Batch& batch)
    : plan_(plan), values_(std::move(values)), batch_(batch) {}

Outputs Model::Unroll(const Seat& seat, int64_t from, int64_t count, at::Tensor& state) const {
  const NetworkPlan& network = plan_.networks[seat.network];
  const std::string prefix = network.name.empty() ? "" : network.name + "/";
  const bool has_core = plan_.config.core() != v1::CORE_NONE;
  const auto column = [&](int index) { return Flat(batch_.columns[index].select(2, seat.slot), from, count); };

  std::vector<at::Tensor> encoded;
  std::vector<Input> through, around;
  for (const int key : KeysOf(plan_.spec, network.agents[0])) {
    const v1::ObservationSpec& spec = plan_.spec.observations(key);
    if (IsImage(spec)) {
      encoded.push_back(Pixels(prefix, key, seat.slot, from, count));
      continue;
    }
    const auto entry = plan_.config.encoders().find(spec.tensor().name());
    const bool goes_around = entry != plan_.config.encoders().end() && entry->second.route() == v1::ROUTE_AROUND;
    (goes_around ? around : through).push_back({column(kObservationColumn + key), Repeated(spec.categories())});
  }
  if (has_core && plan_.config.previous_action()) {
    through.push_back({column(kPreviousActionColumn).narrow(2, 0, ActionWords(network.actions)),
                       Repeated(network.actions.choices())});
  }
  if (network.agents.size() > 1) through.push_back({column(plan_.tape.agent), {plan_.spec.agent_count()}});
  encoded.push_back(Mlp(prefix, through));

  at::Tensor x = at::cat(encoded, 2);
  if (has_core) x = Core(prefix, x, column(kFirstColumn), state);
  if (!around.empty()) x = at::cat({x, Mlp(prefix + "around.", around)}, 2);
  const bool on_policy = IsOnPolicy(plan_.algorithm);
  return {.scores = Head(prefix + (on_policy ? "policy" : "advantage"), x),
          .values = on_policy || plan_.config.dueling() ? Head(prefix + "value", x).squeeze(2) : at::Tensor()};
}

at::Tensor Model::Central(const std::string& name, int64_t from, int64_t count) const {
  const v1::EnvironmentSpec& spec = plan_.spec;
  const auto column = [&](int index) { return Flat(batch_.columns[index], from, count); };
  std::vector<Input> inputs;
  if (spec.has_state()) inputs.push_back({column(plan_.tape.state), Repeated(spec.state().categories())});
  for (int key = 0; key < spec.observations_size() && !spec.has_state(); ++key) {
    if (IsImage(spec.observations(key))) continue;
    inputs.push_back(
        {column(kObservationColumn + key), Repeated(spec.observations(key).categories(), spec.agent_count())});
  }
  inputs.push_back({column(kPresentColumn), {}});
  const at::Tensor x = Mlp("central.", inputs);
  return name == "mixer" ? Linear("central.mixer", x) : Head("central." + name, x);
}

at::Tensor Model::Get(const std::string& name) const {
  const auto found = std::ranges::find(plan_.layout.tensors(), name, &TensorPlan::name);
  TORCH_CHECK(found != plan_.layout.tensors().end(), "no tensor ", name);
  return values_.narrow(0, found->offset, found->size).view(found->shape);
}

at::Tensor Model::Linear(const std::string& name, const at::Tensor& x) const {
  return at::linear(x, Get(name + ".weight"), Get(name + ".bias"));
}

at::Tensor Model::Head(const std::string& name, const at::Tensor& x) const {
  return Linear(name + ".output", Linear(name + ".hidden", x).relu());
}

at::Tensor Model::Mlp(const std::string& prefix, const std::vector<Input>& inputs) const {
  std::vector<at::Tensor> parts;
  int64_t used = 0;
  for (const auto& [values, categories] : inputs) {
    for (int i = 0; i < std::ssize(categories); ++i) {
      for (int value = 0; value < categories[i]; ++value, ++used) {
        parts.push_back(values.narrow(2, i, 1).eq(value).to(at::kDouble));
      }
    }
    if (!categories.empty()) continue;
    const auto statistic = [&](const char* name) {
      return Get(prefix + "features." + name).narrow(0, used, values.size(2)).detach();
    };
    parts.push_back(((values - statistic("mean") - statistic("mean_remainder")) * statistic("scale")).clamp(-10, 10));
    used += values.size(2);
  }
  const int64_t padding = Get(prefix + "flat.weight").size(1) - used;
  at::Tensor x = Linear(prefix + "flat", at::constant_pad_nd(at::cat(parts, 2), {0, padding})).relu();
  for (int layer = 1; layer < plan_.config.encoder_layers(); ++layer) {
    x = Linear(prefix + "flat.dense" + std::to_string(layer), x).relu();
  }
  return x;
}

// With the first convolution as it is usually written: 8 x 8, stride 4.
at::Tensor Model::Pixels(const std::string& prefix, int key, int slot, int64_t from, int64_t count) const {
  const v1::TensorSpec& spec = plan_.spec.observations(key).tensor();
  const int stack = plan_.config.stacked_frames();
  const int64_t items = batch_.weights.size(0);
  std::vector<at::Tensor> frames;
  at::Tensor visible = at::ones({count * items, 1, 1, 1}, at::kDouble);
  for (int age = 0; age < stack; ++age) {
    const auto rows = [&](int column) { return batch_.columns[column].select(2, slot).narrow(0, from - age, count); };
    frames.push_back(rows(kObservationColumn + key).reshape({count * items, spec.shape(0), spec.shape(1), -1}) *
                     visible / 255);
    visible = visible * (1 - rows(kFirstColumn).reshape_as(visible));
  }
  const std::string name = prefix + "image." + spec.name();
  const auto convolve = [&](const at::Tensor& x, const std::string& layer, const at::Tensor& weight, int64_t stride) {
    return at::conv2d(x, weight.permute({0, 3, 1, 2}).contiguous(), Get(name + layer + ".bias"), stride).relu();
  };
  const at::Tensor whole = Get(name + ".convolution0.weight")
                               .view({32, 2, 2, stack, 4, 4, -1})
                               .permute({0, 1, 4, 2, 5, 3, 6})
                               .reshape({32, 8, 8, -1});
  at::Tensor x = convolve(at::cat(frames, 3).permute({0, 3, 1, 2}).contiguous(), ".convolution0", whole, 4);
  x = convolve(x, ".convolution1", Get(name + ".convolution1.weight"), 2);
  x = convolve(x, ".convolution2", Get(name + ".convolution2.weight"), 1);
  return Linear(name + ".dense", x.permute({0, 2, 3, 1}).reshape({count, items, -1})).relu();
}

at::Tensor Model::Core(const std::string& prefix, const at::Tensor& x, const at::Tensor& first,
                       at::Tensor& state) const {
  const at::Tensor w_ih = Get(prefix + "core.input.weight"), w_hh = Get(prefix + "core.recurrent.weight");
  const at::Tensor b_ih = Get(prefix + "core.input.bias"), b_hh = Get(prefix + "core.recurrent.bias");
  std::vector<at::Tensor> outputs;
  for (int64_t row = 0; row < x.size(0); ++row) {
    state = state * (1 - first[row]);
    if (plan_.config.core() == v1::CORE_GRU) {
      state = at::gru_cell(x[row], state, w_ih, w_hh, b_ih, b_hh);
    } else {
      const auto [h, c] = at::lstm_cell(x[row], state.chunk(2, 1), w_ih, w_hh, b_ih, b_hh);
      state = at::cat({h, c}, 1);
    }
    outputs.push_back(state.narrow(1, 0, plan_.config.width()));
  }
  return at::stack(outputs);
}

}  // namespace reprise::reference
