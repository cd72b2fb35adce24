#include "tests/learner/reference.h"

#include <ATen/ATen.h>

#include <cmath>
#include <map>
#include <string>

#include "common/spec/tape_layout.h"
#include "learner/update/table.h"
#include "replay_server/client/sampler.h"

namespace reprise {
namespace {

at::Tensor Named(const ModelPlan& plan, const at::Tensor& values, const std::string& name) {
  const auto found = std::ranges::find(plan.tensors, name, &ModelPlan::Tensor::name);
  TORCH_CHECK(found != plan.tensors.end(), "no tensor ", name);
  return values.narrow(0, found->offset, found->size).view(found->shape);
}

class Model {
 public:
  Model(const ModelPlan& plan, at::Tensor values, const ReferenceBatch& batch)
      : plan_(plan), values_(std::move(values)), columns_(batch.columns) {}

  // Advances `state` by the tape's row, and returns Q.
  at::Tensor Step(int64_t row, at::Tensor& state) const {
    std::vector<at::Tensor> parts;
    for (const ModelPlan::Image& image : plan_.images) parts.push_back(EncodeImage(image, row));
    if (plan_.flat) parts.push_back(EncodeFlat(row));
    at::Tensor x = at::cat(parts, 1);
    if (plan_.core) {
      state = state * (1 - columns_[kFirstColumn][row]).unsqueeze(1);
      const at::Tensor w_ih = Get("core.input.weight"), w_hh = Get("core.recurrent.weight");
      const at::Tensor b_ih = Get("core.input.bias"), b_hh = Get("core.recurrent.bias");
      if (plan_.config.core() == v1::CORE_GRU) {
        x = state = at::gru_cell(x, state, w_ih, w_hh, b_ih, b_hh);
      } else {
        const auto [h, c] = at::lstm_cell(x, state.chunk(2, 1), w_ih, w_hh, b_ih, b_hh);
        x = h;
        state = at::cat({h, c}, 1);
      }
    }
    const at::Tensor advantage = Linear("advantage.output", Linear("advantage.hidden", x).relu());
    return Linear("value.output", Linear("value.hidden", x).relu()) + advantage - advantage.mean(1, true);
  }

 private:
  at::Tensor Get(const std::string& name) const { return Named(plan_, values_, name); }
  at::Tensor Linear(const std::string& name, const at::Tensor& x) const {
    return at::linear(x, Get(name + ".weight"), Get(name + ".bias"));
  }

  at::Tensor EncodeFlat(int64_t row) const {
    std::vector<at::Tensor> parts;
    for (const ModelPlan::Feature& feature : plan_.features) {
      const int column = feature.key < 0 ? kPreviousActionColumn : kObservationColumn + feature.key;
      const at::Tensor x = columns_[column][row].reshape({-1, feature.elements});
      for (int i = 0; i < feature.categories.size(); ++i) {
        parts.push_back(x.narrow(1, i, 1).eq(at::arange(feature.categories[i])).to(at::kDouble));
      }
      if (!feature.categories.empty()) continue;
      const auto statistic = [&](const char* name) {
        return Get(name).narrow(0, feature.column, feature.elements).detach();
      };
      parts.push_back(
          ((x - statistic("features.mean") - statistic("features.mean_remainder")) * statistic("features.scale"))
              .clamp(-10, 10));
    }
    return Linear("flat", at::constant_pad_nd(at::cat(parts, 1), {0, plan_.flat->inputs - plan_.feature_count})).relu();
  }

  // With the first convolution as it is usually written: 8 x 8, stride 4.
  at::Tensor EncodeImage(const ModelPlan::Image& image, int64_t row) const {
    const int stack = plan_.config.stacked_frames();
    std::vector<at::Tensor> frames;
    at::Tensor visible = at::ones_like(columns_[kFirstColumn][row]);
    for (int age = 0; age < stack; ++age) {
      const at::Tensor frame = columns_[kObservationColumn + image.key][row - age];
      frames.push_back(frame.reshape({-1, image.height, image.width, image.channels}) * visible.view({-1, 1, 1, 1}) /
                       255);
      visible = visible * (1 - columns_[kFirstColumn][row - age]);
    }
    const std::string name = "image." + plan_.spec.observations(image.key).tensor().name();
    const auto convolve = [&](const at::Tensor& x, const std::string& layer, const at::Tensor& weight, int64_t stride) {
      return at::conv2d(x, weight.permute({0, 3, 1, 2}).contiguous(), Get(name + layer + ".bias"), stride).relu();
    };
    const at::Tensor whole = Get(name + ".convolution0.weight")
                                 .view({32, 2, 2, stack, 4, 4, image.channels})
                                 .permute({0, 1, 4, 2, 5, 3, 6})
                                 .reshape({32, 8, 8, -1});
    at::Tensor x = convolve(at::cat(frames, 3).permute({0, 3, 1, 2}).contiguous(), ".convolution0", whole, 4);
    x = convolve(x, ".convolution1", Get(name + ".convolution1.weight"), 2);
    x = convolve(x, ".convolution2", Get(name + ".convolution2.weight"), 1);
    return Linear(name + ".dense", x.permute({0, 2, 3, 1}).flatten(1)).relu();
  }

  const ModelPlan& plan_;
  const at::Tensor values_;
  const std::vector<at::Tensor>& columns_;
};

double Squash(double x) { return std::copysign(std::sqrt(std::abs(x) + 1) - 1, x) + 1e-3 * x; }
double Unsquash(double y) {
  return std::copysign(std::pow((std::sqrt(1 + 4e-3 * (std::abs(y) + 1.001)) - 1) / 2e-3, 2) - 1, y);
}

}  // namespace

ReferenceBatch::ReferenceBatch(const v1::RunConfig& config, const ModelPlan& plan, std::byte* memory) {
  const std::map<v1::DataType, at::ScalarType> types = {
      {v1::DATA_TYPE_BOOL, at::kByte}, {v1::DATA_TYPE_UINT8, at::kByte},    {v1::DATA_TYPE_INT8, at::kChar},
      {v1::DATA_TYPE_INT32, at::kInt}, {v1::DATA_TYPE_FLOAT32, at::kFloat}, {v1::DATA_TYPE_FLOAT64, at::kDouble}};
  const v1::TableSpec table = ShardTable(config, plan);
  const int64_t items = config.learner().batch_items();
  const auto layout = replay::BatchLayout::Of(table, items);
  for (int i = 0; i < table.row_columns_size(); ++i) {
    const v1::TensorSpec& spec = table.row_columns(i).tensor();
    std::vector<int64_t> shape = {items, table.window_rows()};
    shape.insert(shape.end(), spec.shape().begin(), spec.shape().end());
    const at::Tensor raw = at::from_blob(memory + layout.row_columns[i], shape, types.at(spec.data_type()));
    columns.push_back(raw.transpose(0, 1).flatten(1, 2).to(at::kDouble).contiguous());
  }
  const int64_t sequences = items * plan.spec.agent_count();
  state =
      at::from_blob(memory + (plan.core ? layout.item_columns[0] : 0), {sequences, plan.StateWidth()}).to(at::kDouble);
  weights = at::from_blob(memory + layout.weights, {items}).to(at::kDouble);
}

at::Tensor ReferenceQ(const v1::RunConfig& config, const ModelPlan& plan, const at::Tensor& values,
                      const ReferenceBatch& batch) {
  const WindowShape shape = WindowShape::Of(config);
  const Model model(plan, values, batch);
  at::Tensor state = batch.state;
  std::vector<at::Tensor> q;
  for (int row = shape.history; row < shape.history + shape.burn_in; ++row) model.Step(row, state);
  state = state.detach();
  for (int row = shape.history + shape.burn_in; row < shape.rows; ++row) q.push_back(model.Step(row, state));
  return at::stack(q);
}

ReferenceLoss ReferenceR2d2(const v1::RunConfig& config, const ModelPlan& plan, const at::Tensor& online,
                            const at::Tensor& target, const ReferenceBatch& batch, double reward_scale) {
  const v1::LearnerConfig& learner = config.learner();
  const at::Tensor q = ReferenceQ(config, plan, online, batch);
  const at::Tensor q_target = ReferenceQ(config, plan, target, batch);
  const int64_t steps = q.size(0);
  const auto column = [&](int index) { return batch.columns[index].narrow(0, -steps, steps); };
  const at::Tensor chooser = (learner.double_q() ? q.detach() : q_target).masked_fill(column(kLegalColumn) == 0, -1e30);
  const at::Tensor next_value = q_target.gather(2, chooser.argmax(2, true)).squeeze(2);
  const at::Tensor standing = column(kStandingColumn);
  const at::Tensor reward = column(kRewardColumn);

  at::Tensor targets = at::zeros_like(reward);
  for (int64_t t = 0; t + 1 < steps; ++t) {
    for (int64_t b = 0; b < q.size(1); ++b) {
      const auto at = [b](const at::Tensor& tensor, int64_t step) { return tensor.accessor<double, 2>()[step][b]; };
      int64_t end = t + 1;
      while (end < t + learner.return_steps() && end + 1 < steps && at(standing, end) == +v1::STANDING_RUNNING) ++end;
      double value = at(standing, end) == +v1::STANDING_TERMINATED ? 0 : at(next_value, end);
      if (learner.value_rescaling()) value = Unsquash(value);
      while (end-- > t) value = reward_scale * at(reward, end) + learner.discount() * value;
      targets.accessor<double, 2>()[t][b] = learner.value_rescaling() ? Squash(value) : value;
    }
  }
  const auto by_item = [&](const at::Tensor& x) {
    return x.narrow(0, 0, steps - 1).view({steps - 1, learner.batch_items(), -1});
  };
  const at::Tensor counted = by_item(standing == +v1::STANDING_RUNNING);
  const at::Tensor error =
      counted * by_item(targets - q.gather(2, column(kActionColumn).to(at::kLong).unsqueeze(2)).squeeze(2));
  const at::Tensor size = error.detach().abs();
  const double share = learner.priority_max_share();
  return {
      .loss = (error.square() * batch.weights.view({1, -1, 1})).mean() / 2,
      .priorities = share * size.amax({0, 2}) + (1 - share) * size.sum(2).sum(0) / counted.sum(2).sum(0).clamp_min(1)};
}

}  // namespace reprise
