#include "learner/update/updater.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/model/device.h"
#include "common/spec/algorithm.h"
#include "common/spec/tape_layout.h"
#include "learner/ppo/ppo.h"
#include "learner/q_learning/q_learning.h"
#include "learner/update/algorithm.h"
#include "learner/update/optimizer.h"
#include "learner/update/table.h"
#include "replay_server/client/sampler.h"

namespace reprise {
namespace {

std::unique_ptr<Algorithm> MakeAlgorithm(const AlgorithmParts& parts) {
  return IsOnPolicy(parts.config.algorithm()) ? MakePpo(parts) : MakeQLearning(parts);
}

absl::Status Guarded(absl::FunctionRef<void()> work) {
  return RunTensorWork("model.width, or learner.batch_items and replay.window_rows (for PPO, ppo.batch_rollouts)",
                       work);
}

// An update's outputs are one block, which one copy brings to the host: a StepState, then the algorithm's figures.
kernels::StepState* StepStateIn(const at::Tensor& outputs) {
  return static_cast<kernels::StepState*>(outputs.data_ptr());
}
std::byte* FiguresIn(const at::Tensor& outputs) { return reinterpret_cast<std::byte*>(StepStateIn(outputs) + 1); }

class HostSnapshot : public Snapshot {
 public:
  HostSnapshot(const Device& device, const at::Tensor& sections)
      : copy_(device.HostEmpty(sections.sizes(), at::kFloat)), arrived_(device) {
    copy_.copy_(sections, /*non_blocking=*/true);
    arrived_.Set();
  }

  absl::StatusOr<absl::Span<const float>> Sections() const override {
    ABSL_RETURN_IF_ERROR(Guarded([&] { arrived_.Wait(); }));
    return absl::MakeConstSpan(copy_.const_data_ptr<float>(), copy_.numel());
  }

 private:
  at::Tensor copy_;
  Mark arrived_;
};

class PipelinedUpdater : public Updater {
 public:
  PipelinedUpdater(const v1::RunConfig& config, const ModelPlan& plan, const TrainingState& start, const Device& device,
                   bool record)
      : plan_(plan),
        items_(BatchItems(config)),
        window_(WindowShape::Of(config)),
        layout_(replay::BatchLayout::Of(ShardTable(config, plan), items_)),
        device_(device),
        record_(record),
        stream_(device, /*apart=*/true),
        upload_stream_(device, /*apart=*/true),
        optimizer_(config.learner(), device, plan.layout, start),
        algorithm_(MakeAlgorithm({.config = config, .plan = plan, .device = device_, .optimizer = optimizer_})),
        reward_scale_(device.Empty({1}, at::kFloat).fill_(1)),
        outputs_(device.Empty({int64_t{sizeof(kernels::StepState)} + algorithm_->FigureBytes()}, at::kByte)),
        is_untrained_(start.updates == 0) {
    kernels::StepState state{.updates = start.updates, .steps = start.optimizer_steps};
    outputs_.narrow(0, 0, sizeof(state)).copy_(at::from_blob(&state, {sizeof(state)}, at::kByte));
    batch_.reward_scale = reward_scale_.const_data_ptr<float>();
    slots_.reserve(kMaxPending);
    for (int i = 0; i < kMaxPending; ++i) {
      slots_.push_back(
          {.outputs = device.HostEmpty(outputs_.sizes(), at::kByte), .uploaded = Mark(device), .done = Mark(device)});
    }
    stream_.Fork([] {});  // All later work goes there, after the set-up above.
  }

  ~PipelinedUpdater() override {
    while (collected_ < submitted_ && Collect().ok()) continue;  // The device may still be reading a batch.
  }

  std::string Describe() const override {
    return absl::StrCat(device_.is_cuda() ? "cuda" : "cpu", " in ",
                        device_.compute_type() == at::kFloat ? "fp32" : "bf16");
  }

  std::shared_ptr<std::byte> AllocateBatch(int64_t bytes) const override {
    const auto tensor = std::make_shared<at::Tensor>(device_.HostEmpty({bytes}, at::kByte));
    return {tensor, static_cast<std::byte*>(tensor->data_ptr())};
  }

  absl::Status SetStatistics(absl::Span<const Statistics> features, float reward_scale) override {
    return OnStream([&] {
      reward_scale_.fill_(reward_scale);
      for (const auto& [offset, values] : features) {
        optimizer_.online().Load(values, offset);
        if (is_untrained_) optimizer_.target().Load(values, offset);
      }
    });
  }

  absl::Status Submit(std::shared_ptr<std::byte> batch) override {
    if (submitted_ - collected_ == kMaxPending) return absl::FailedPreconditionError("too many updates are pending");
    Slot& slot = slots_[submitted_ % kMaxPending];
    slot.batch = std::move(batch);
    ABSL_RETURN_IF_ERROR(OnStream([&] {
      PointAt(device_.is_cuda() ? Upload(slot) : slot.batch.get());
      // The first update sizes every buffer and picks the algorithms, which cannot be recorded.
      if (record_ && submitted_ == 1) Record();
      update_();
      slot.outputs.copy_(outputs_, /*non_blocking=*/true);
      slot.done.Set();
    }));
    ++submitted_;
    is_untrained_ = false;
    return absl::OkStatus();
  }

  bool ResultIsReady() const override {
    bool ready = true;  // Also after an error, which Collect then reports.
    Guarded([&] { ready = slots_[collected_ % kMaxPending].done.Reached(); }).IgnoreError();
    return ready;
  }

  absl::StatusOr<UpdateResult> Collect() override {
    Slot& slot = slots_[collected_++ % kMaxPending];
    ABSL_RETURN_IF_ERROR(Guarded([&] { slot.done.Wait(); }));
    slot.batch.reset();
    const kernels::StepState& step = *StepStateIn(slot.outputs);
    UpdateResult result{
        .updates = step.updates,
        .optimizer_steps = step.steps,
        .finite = !step.skipped,
        .figures = {{"learner/gradient_norm", step.gradient_norm}, {"learner/learning_rate", step.learning_rate}}};
    algorithm_->Summarize(FiguresIn(slot.outputs), result);
    return result;
  }

  absl::StatusOr<std::shared_ptr<const Snapshot>> Capture(int sections) override {
    std::shared_ptr<const Snapshot> snapshot;
    ABSL_RETURN_IF_ERROR(OnStream(
        [&] { snapshot = std::make_shared<HostSnapshot>(device_, optimizer_.sections().narrow(0, 0, sections)); }));
    return snapshot;
  }

 private:
  // One pending update.
  struct Slot {
    std::shared_ptr<std::byte> batch;
    at::Tensor staged;
    at::Tensor outputs;
    Mark uploaded;
    Mark done;
  };

  absl::Status OnStream(absl::FunctionRef<void()> work) {
    return Guarded([&] { stream_.Run(work); });
  }

  // A recorded update reads fixed addresses, so a batch goes to its slot meanwhile, and from there to its place.
  const std::byte* Upload(Slot& slot) {
    upload_stream_.Run([&] {
      device_.Reuse(slot.staged, {layout_.bytes}, at::kByte)
          .copy_(at::from_blob(slot.batch.get(), {layout_.bytes}, at::kByte), /*non_blocking=*/true);
      slot.uploaded.Set();
    });
    slot.uploaded.QueueWait();
    return static_cast<const std::byte*>(
        device_.Reuse(placed_, {layout_.bytes}, at::kByte).copy_(slot.staged).data_ptr());
  }

  void PointAt(const std::byte* memory) {
    batch_.columns.clear();
    for (const int64_t offset : layout_.row_columns) batch_.columns.push_back(memory + offset);
    batch_.tape = ViewBatch(plan_, window_, items_, batch_.columns);
    if (plan_.StateWidth() > 0) batch_.state = reinterpret_cast<const float*>(memory + layout_.item_columns[0]);
    batch_.weights = reinterpret_cast<const float*>(memory + layout_.weights);
  }

  // On a stream of its own: a thread that frees a snapshot meanwhile puts an event on the stream that made it.
  void Record() {
    Stream(device_).Run([&] { update_ = device_.backend().Record(update_); });
  }

  void Update() { algorithm_->Update(batch_, StepStateIn(outputs_), FiguresIn(outputs_)); }

  const ModelPlan& plan_;
  const int items_;
  const WindowShape window_;
  const replay::BatchLayout layout_;
  const Device device_;
  const bool record_;
  Stream stream_;
  Stream upload_stream_;
  Optimizer optimizer_;
  const std::unique_ptr<Algorithm> algorithm_;
  const at::Tensor reward_scale_;
  const at::Tensor outputs_;
  bool is_untrained_;
  at::Tensor placed_;
  TrainingBatch batch_;
  std::function<void()> update_ = [this] { Update(); };
  std::vector<Slot> slots_;
  int64_t submitted_ = 0;
  int64_t collected_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Updater>> Updater::Create(const v1::RunConfig& config, const ModelPlan& plan,
                                                         const TrainingState& start, UpdaterOptions options) {
  ABSL_ASSIGN_OR_RETURN(const Device device,
                        Device::Open(config.learner().device(), config.model().precision(), "learner.device"));
  std::unique_ptr<Updater> updater;
  ABSL_RETURN_IF_ERROR(Guarded([&] {
    at::set_num_threads(config.learner().threads());
    at::globalContext().setBenchmarkCuDNN(!options.deterministic);
    at::globalContext().setDeterministicCuDNN(options.deterministic);
    updater = std::make_unique<PipelinedUpdater>(config, plan, start, device, options.record);
  }));
  return updater;
}

}  // namespace reprise
