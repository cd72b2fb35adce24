#include "common/kernels/cpu/product.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/node_hash_map.h"
#include "common/kernels/cpu/reductions.h"
#include "hwy/aligned_allocator.h"

namespace reprise::kernels::cpu {
namespace {

using dnnl::memory;
using Format = memory::format_tag;

// An actor needs a few for each batch size that it meets.
constexpr size_t kMaxPlans = 1024;

enum class Operation : uint8_t { kProject, kProjectAndRelu, kProjectBack, kWeightGradient };

// c [m, n] = a [m, k] b [k, n]
struct Problem {
  Operation operation;
  Type type;
  Type result_type;
  int64_t m, n, k;
  int threads = omp_get_max_threads();

  bool HasBias() const { return operation == Operation::kProject || operation == Operation::kProjectAndRelu; }

  bool operator==(const Problem&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Problem& p) {
    return H::combine(std::move(hash), p.operation, p.m, p.n, p.k);
  }
};

const dnnl::engine& Engine() {
  static const absl::NoDestructor<dnnl::engine> engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

memory::desc Layout(int64_t rows, int64_t columns, Type type, Format format) {
  return {{rows, columns}, type == Type::kFloat ? memory::data_type::f32 : memory::data_type::bf16, format};
}

memory View(const memory::desc& layout, void* data = nullptr) { return {layout, Engine(), data}; }

dnnl::matmul::primitive_desc Describe(const Problem& p) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_deterministic(true);
  if (p.operation == Operation::kProjectAndRelu) {
    dnnl::post_ops relu;
    relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    attributes.set_post_ops(relu);
  }
  const bool of_activations = p.operation == Operation::kWeightGradient;
  return {Engine(),
          Layout(p.m, p.k, p.type, of_activations ? Format::ba : Format::ab),
          Layout(p.k, p.n, p.type, of_activations ? Format::ab : Format::any),
          p.HasBias() ? Layout(1, p.n, Type::kFloat, Format::ab) : memory::desc(),
          Layout(p.m, p.n, p.result_type, Format::ab),
          attributes};
}

// A primitive and its arguments, which are pointed at new data for each run.
struct Plan {
  explicit Plan(const Problem& problem) : description(Describe(problem)) {}

  dnnl::matmul::primitive_desc description;
  dnnl::matmul primitive{description};
  memory::desc b_layout = description.weights_desc();
  size_t scratch_bytes = description.scratchpad_desc().get_size();
  memory a = View(description.src_desc());
  memory b = View(b_layout);
  memory c = View(description.dst_desc());
  memory scratch = View(description.scratchpad_desc());
  memory bias = View(description.bias_desc());
};

struct ThreadState {
  dnnl::stream stream{Engine()};
  absl::node_hash_map<Problem, Plan> plans;
  hwy::AlignedVector<uint8_t> scratch;
};

ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

// Valid until the next call.
const Plan& PlanFor(const Problem& problem) {
  ThreadState& thread = ThisThread();
  if (thread.plans.size() > kMaxPlans) thread.plans.clear();
  const Plan& plan = thread.plans.try_emplace(problem, problem).first->second;
  if (thread.scratch.size() < plan.scratch_bytes) thread.scratch.resize(plan.scratch_bytes);
  return plan;
}

void Execute(const Plan& plan, void* a, void* b, const float* bias, void* c) {
  ThreadState& thread = ThisThread();
  std::array<dnnl_exec_arg_t, 5> arguments;
  int count = 0;
  const auto add = [&](int name, const memory& argument, void* data) {
    argument.set_data_handle(data);
    arguments[count++] = {name, argument.get()};
  };
  add(DNNL_ARG_SRC, plan.a, a);
  add(DNNL_ARG_WEIGHTS, plan.b, b);
  add(DNNL_ARG_DST, plan.c, c);
  if (bias != nullptr) add(DNNL_ARG_BIAS, plan.bias, const_cast<float*>(bias));
  if (plan.scratch_bytes > 0) add(DNNL_ARG_SCRATCHPAD, plan.scratch, thread.scratch.data());
  // The C++ interface would build and copy a hash map of the arguments, which takes as long as a small product.
  dnnl::error::wrap_c_api(dnnl_primitive_execute(plan.primitive.get(), thread.stream.get(), count, arguments.data()),
                          "could not multiply matrices");
}

// A layer's weights in each layout that a product has asked for. oneDNN has only a handful.
class PackedWeights : public Layer::Cache {
 public:
  static void* Get(const Layer& layer, bool transposed, const memory::desc& layout) {
    if (layer.cache == nullptr) layer.cache = std::make_unique<PackedWeights>();
    Copy& copy = static_cast<PackedWeights&>(*layer.cache).Find(layer.weight, transposed, layout);
    if (copy.version != layer.version) {
      copy.source.set_data_handle(layer.weight.data);
      copy.pack.execute(ThisThread().stream, copy.source, copy.packed);
      copy.version = layer.version;
    }
    return copy.packed.get_data_handle();
  }

 private:
  struct Copy {
    bool transposed;
    memory::desc layout;
    memory source;
    memory packed{layout, Engine()};
    dnnl::reorder pack{source, packed};
    std::optional<uint64_t> version;
  };

  Copy& Find(Matrix weight, bool transposed, const memory::desc& layout) {
    for (Copy& copy : copies_) {
      if (copy.transposed == transposed && copy.layout == layout) return copy;
    }
    const memory::desc source = Layout(weight.rows, weight.columns, weight.type, Format::ab);
    return copies_.emplace_back(Copy{transposed, layout, View(transposed ? source.permute_axes({1, 0}) : source)});
  }

  std::vector<Copy> copies_;
};

void MultiplyByWeights(Operation operation, const Layer& layer, Matrix a, Matrix c) {
  const Problem problem{operation, a.type, c.type, a.rows, c.columns, a.columns};
  const Plan& plan = PlanFor(problem);
  void* weights = PackedWeights::Get(layer, /*transposed=*/operation != Operation::kProjectBack, plan.b_layout);
  Execute(plan, a.data, weights, problem.HasBias() ? layer.bias : nullptr, c.data);
}

}  // namespace

bool HasBfloat16Products() {
  // An instruction set's bits include those of the sets that it extends.
  return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16;
}

void Project(const Layer& layer, Matrix x, bool relu, Matrix y) {
  // oneDNN takes half a microsecond to start, and leaves most of its lanes empty when there are few outputs.
  if (y.rows == 1 || y.columns <= 4 || y.rows * y.columns <= 256) return ProjectByDots(layer, x, relu, y);
  MultiplyByWeights(relu ? Operation::kProjectAndRelu : Operation::kProject, layer, x, y);
}

void ProjectBack(const Layer& layer, Matrix dy, Matrix dx) {
  MultiplyByWeights(Operation::kProjectBack, layer, dy, dx);
}

void WeightGradient(Matrix x, Matrix dy, float* gradient) {
  const Problem problem{Operation::kWeightGradient, x.type, Type::kFloat, dy.columns, x.columns, x.rows};
  Execute(PlanFor(problem), dy.data, x.data, /*bias=*/nullptr, gradient);
}

}  // namespace reprise::kernels::cpu
