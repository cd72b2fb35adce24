// What only the CUDA backend has: streams, graphs, and scans too large for a float64 reference to be quick.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/rand.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/kernels/backend_test.h"

namespace reprise::kernels {
namespace {

struct Shape {
  int64_t steps, batch, width;
};

// A scan, forward and backward, with all of its memory.
struct Job {
  TestLayer input, recurrent;
  at::Tensor x, first, state, dy, workspace;
  at::Tensor y, final_state, dx, input_weight, input_bias, recurrent_weight, recurrent_bias;
  Scan scan;

  std::vector<at::Tensor> Results() const {
    return {y, final_state, dx, input_weight, input_bias, recurrent_weight, recurrent_bias};
  }
};

c10::Stream NewStream() { return c10::impl::VirtualGuardImpl(at::kCUDA).getStreamFromGlobalPool({at::kCUDA, 0}); }

void Order(const c10::Stream& earlier, const c10::Stream& later) {
  c10::Event event(at::kCUDA);
  event.record(earlier);
  event.block(later);
}

class CudaTest : public BackendTest {
 protected:
  // Jobs of one cell and shape have the same values.
  std::unique_ptr<Job> NewJob(Cell cell, const Shape& shape) {
    constexpr int64_t kInputs = 40;
    const auto [steps, batch, width] = shape;
    const int64_t outputs = GateCount(cell) * width;
    at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(1);
    auto job = std::make_unique<Job>(Job{.input = RandomLayer(outputs, kInputs),
                                         .recurrent = RandomLayer(outputs, width),
                                         .x = OnDevice(Random({steps, batch, kInputs}), type()),
                                         .first = OnDevice(at::rand({steps, batch}).lt(0.05), at::kByte),
                                         .state = OnDevice(Random({batch, StateWidth(cell, width)}), at::kFloat),
                                         .dy = OnDevice(Random({steps, batch, width}), type()),
                                         .y = Poisoned({steps, batch, width}, type()),
                                         .final_state = Poisoned({batch, StateWidth(cell, width)}, at::kFloat),
                                         .dx = Poisoned({steps, batch, kInputs}, type()),
                                         .input_weight = Poisoned({outputs, kInputs}, at::kFloat),
                                         .input_bias = Poisoned({outputs}, at::kFloat),
                                         .recurrent_weight = Poisoned({outputs, width}, at::kFloat),
                                         .recurrent_bias = Poisoned({outputs}, at::kFloat)});
    job->scan = {.cell = cell,
                 .steps = steps,
                 .batch = batch,
                 .width = width,
                 .keep = true,
                 .input = &job->input.layer,
                 .recurrent = &job->recurrent.layer,
                 .x = AsMatrix(job->x),
                 .first = job->first.data_ptr<uint8_t>(),
                 .state = job->state.data_ptr<float>(),
                 .final_state = job->final_state.data_ptr<float>(),
                 .y = AsMatrix(job->y)};
    job->workspace = Poisoned({static_cast<int64_t>(backend().ScanWorkspaceBytes(job->scan))}, at::kByte);
    job->scan.workspace = static_cast<std::byte*>(job->workspace.data_ptr());
    return job;
  }

  void RunJob(const Job& job) const {
    backend().ScanForward(job.scan);
    backend().ScanInputGradient(job.scan, AsMatrix(job.dy), AsMatrix(job.dx));
    backend().ScanWeightGradients(job.scan, {job.input_weight.data_ptr<float>(), job.input_bias.data_ptr<float>()},
                                  {job.recurrent_weight.data_ptr<float>(), job.recurrent_bias.data_ptr<float>()});
  }

  // Unaligned memory sends a scan down the stepwise path, which ScanTest compares with float64.
  void ExpectPathsAgree(const Shape& shape) {
    for (const Cell cell : {Cell::kLstm, Cell::kGru}) {
      SCOPED_TRACE(
          absl::StrFormat("%d gates, %d steps of %d, %d wide", GateCount(cell), shape.steps, shape.batch, shape.width));
      std::vector<at::Tensor> results[2];
      for (const bool unaligned : {false, true}) {
        SetUnaligned(unaligned);
        const std::unique_ptr<Job> job = NewJob(cell, shape);
        RunJob(*job);
        results[unaligned] = job->Results();
      }
      for (size_t i = 0; i < results[0].size(); ++i) EXPECT_TRUE(IsClose(results[0][i], results[1][i], 1e-2)) << i;
    }
  }
};

// Small enough for compute-sanitizer's racecheck.
TEST_P(CudaTest, PaddedScansAgreeOnBothPaths) {
  for (const Shape& shape : {Shape{6, 5, 72}, Shape{6, 9, 200}, Shape{6, 17, 392}}) ExpectPathsAgree(shape);
}

TEST_P(CudaTest, LargeScansAgreeOnBothPaths) {
  for (const Shape& shape : {Shape{80, 64, 128}, Shape{3, 1023, 8}, Shape{41, 300, 256}, Shape{120, 64, 512}}) {
    ExpectPathsAgree(shape);
  }
}

TEST_P(CudaTest, RecordedScansOnTwoStreamsRepeatExactly) {
  // The widest needs more clusters than a GPU holds at once.
  for (const Shape& shape : {Shape{60, 64, 128}, Shape{30, 64, 256}, Shape{20, 150, 512}}) {
    const c10::Stream stream = NewStream(), side = NewStream();
    const c10::StreamGuard guard(stream);
    const std::unique_ptr<Job> alone = NewJob(Cell::kLstm, shape);
    const std::unique_ptr<Job> pair[] = {NewJob(Cell::kLstm, shape), NewJob(Cell::kLstm, shape)};
    RunJob(*alone);
    const std::function<void()> replay = backend().Record([&] {
      Order(stream, side);
      RunJob(*pair[0]);
      const c10::StreamGuard side_guard(side);
      RunJob(*pair[1]);
      Order(side, stream);
    });
    for (int round = 0; round < 20; ++round) {
      replay();
      for (const std::unique_ptr<Job>& job : pair) {
        for (size_t i = 0; i < job->Results().size(); ++i) {
          ASSERT_TRUE(job->Results()[i].equal(alone->Results()[i])) << "width " << shape.width << ", result " << i;
          job->Results()[i].zero_();
        }
      }
    }
  }
}

TEST_P(CudaTest, RecordsAutogradWhileAnotherThreadPinsMemory) {
  const c10::StreamGuard guard(NewStream());
  const at::Tensor x = Random({8}).to(at::kCUDA).requires_grad_();
  at::Tensor pinned;
  int64_t pinned_bytes = 1 << 20;
  const auto work = [&] {
    // A new size each time, so that the memory is not a cached block.
    std::jthread([&] { pinned = at::empty({pinned_bytes *= 4}, at::dtype(at::kByte).pinned_memory(true)); }).join();
    x.mutable_grad().reset();
    x.square().sum().backward();
  };
  work();
  const std::function<void()> replay = backend().Record(work);
  x.detach().copy_(Random({8}));
  replay();
  EXPECT_TRUE(x.grad().equal(x.detach().mul(2)));
  EXPECT_TRUE(pinned.is_pinned());
}

TEST_P(CudaTest, AFailedRecordingLeavesTheStreamUsable) {
  const c10::StreamGuard guard(NewStream());
  const at::Tensor count = OnDevice(Random({1}), at::kFloat).zero_().add_(1);
  const auto work = [&] {
    count.add_(1);
    throw std::range_error("in the work");
  };
  EXPECT_THROW(backend().Record(work), std::range_error);
  EXPECT_EQ(count.add_(1).item<float>(), 2);
}

TEST_P(CudaTest, CudnnIsReachable) {
  const at::Tensor x = Random({3, 8, 9, 9}).requires_grad_(), weight = Random({16, 8, 2, 2}), bias = Random({16});
  const at::Tensor y = at::conv2d(x, weight, bias), dy = Random(y.sizes());
  y.backward(dy);
  const auto on_device = [&](const at::Tensor& tensor) {
    return tensor.detach().to(at::kCUDA, type()).contiguous(at::MemoryFormat::ChannelsLast);
  };
  const at::Tensor fused = at::cudnn_convolution_relu(on_device(x), on_device(weight), bias.to(at::kCUDA, type()),
                                                      {1, 1}, {0, 0}, {1, 1}, /*groups=*/1);
  EXPECT_TRUE(IsClose(fused, y.relu(), 1e-2));
  const auto gradients = at::convolution_backward(on_device(dy), on_device(x), on_device(weight), bias.sizes(), {1, 1},
                                                  {0, 0}, {1, 1}, /*transposed=*/false, {0, 0}, 1, {true, true, true});
  EXPECT_TRUE(IsClose(std::get<0>(gradients), x.grad(), 1e-2));
}

TEST_P(CudaTest, RunningOutOfMemoryIsRecognisable) {
  EXPECT_THROW(at::empty({int64_t{1} << 45}, at::device(at::kCUDA).dtype(at::kByte)), c10::OutOfMemoryError);
}

INSTANTIATE_TEST_SUITE_P(, CudaTest, testing::Values(Setting{at::kCUDA, at::kBFloat16}), SettingName);

}  // namespace
}  // namespace reprise::kernels
