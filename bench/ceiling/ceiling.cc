// oneDNN's best matmul rate on one thread, with the weights packed beforehand: the limit that updates are held against.
#include <omp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <oneapi/dnnl/dnnl.hpp>
#include <random>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/kernels/backend.h"

namespace reprise {
namespace {

using dnnl::memory;

struct Shape {
  int64_t rows, outputs, inputs;
};

constexpr std::array<Shape, 5> kShapes{
    {{256, 256, 256}, {256, 512, 256}, {512, 512, 512}, {4096, 256, 256}, {1024, 1024, 1024}}};
constexpr std::chrono::milliseconds kTimePerShape(200);

memory RandomMatrix(const memory::desc& layout, dnnl::stream& stream) {
  const memory::dims shape = layout.get_dims();
  std::vector<float> values(shape[0] * shape[1]);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::ranges::generate(values, [&] { return normal(random); });
  memory source({shape, memory::data_type::f32, memory::format_tag::ab}, stream.get_engine(), values.data());
  memory result(layout, stream.get_engine());
  dnnl::reorder(source, result).execute(stream, source, result);
  stream.wait();
  return result;
}

double BestGflops(const Shape& shape, memory::data_type type) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const dnnl::matmul::primitive_desc description(
      engine, {{shape.rows, shape.inputs}, type, memory::format_tag::ab},
      {{shape.inputs, shape.outputs}, type, memory::format_tag::any},
      {{shape.rows, shape.outputs}, memory::data_type::f32, memory::format_tag::ab});
  const dnnl::matmul matmul(description);
  const std::unordered_map<int, memory> arguments = {
      {DNNL_ARG_SRC, RandomMatrix(description.src_desc(), stream)},
      {DNNL_ARG_WEIGHTS, RandomMatrix(description.weights_desc(), stream)},
      {DNNL_ARG_DST, memory(description.dst_desc(), engine)}};
  using Clock = std::chrono::steady_clock;
  Clock::duration best = Clock::duration::max();
  for (const auto end = Clock::now() + kTimePerShape; Clock::now() < end;) {
    const auto start = Clock::now();
    matmul.execute(stream, arguments);
    stream.wait();
    best = std::min(best, Clock::now() - start);
  }
  const int64_t operations = 2 * shape.rows * shape.outputs * shape.inputs;
  return static_cast<double>(operations) / std::chrono::duration<double, std::nano>(best).count();
}

void Report(std::string_view name, memory::data_type type) {
  double best = 0;
  for (const Shape& shape : kShapes) best = std::max(best, BestGflops(shape, type));
  absl::PrintF("{\"case\": \"%s\", \"value\": %.1f, \"unit\": \"GFLOP/s\"}\n", name, best);
}

int Main(std::vector<std::string_view> cases) {
  omp_set_num_threads(1);
  if (cases.empty()) cases = {"ceiling/fp32", "ceiling/bf16"};
  for (const std::string_view name : cases) {
    if (name == "ceiling/fp32") {
      Report(name, memory::data_type::f32);
    } else if (name != "ceiling/bf16") {
      absl::FPrintF(stderr, "Unknown case '%s'. The cases are ceiling/fp32 and ceiling/bf16.\n", name);
      return 2;
    } else if (kernels::CpuBackend().HasBfloat16()) {
      Report(name, memory::data_type::bf16);
    } else {
      absl::FPrintF(stderr, "Skipping %s: this processor has no bf16 products.\n", name);
    }
  }
  return 0;
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) { return reprise::Main({argv + 1, argv + argc}); }
