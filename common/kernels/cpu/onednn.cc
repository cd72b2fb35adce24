#include "common/kernels/cpu/onednn.h"

#include <array>
#include <map>

#include "absl/base/no_destructor.h"
#include "hwy/aligned_allocator.h"

namespace reprise::kernels::cpu {
namespace {

using Format = dnnl::memory::format_tag;

// An actor needs a few for each large batch size that it meets.
constexpr size_t kMaxPlans = 1024;

dnnl::matmul::primitive_desc Describe(const Problem& p) {
  const bool has_bias = p.operation == Operation::kProject || p.operation == Operation::kProjectAndRelu;
  const bool packed = has_bias || p.operation == Operation::kProjectBack;
  dnnl::post_ops afterwards;
  if (p.operation == Operation::kProjectAndRelu) afterwards.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(afterwards);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_deterministic(true);
  return {Engine(),
          Layout(p.m, p.k, p.type, packed ? Format::ab : Format::ba),
          Layout(p.k, p.n, p.type, packed ? Format::any : Format::ab),
          has_bias ? Layout(1, p.n, Type::kFloat, Format::ab) : dnnl::memory::desc(),
          Layout(p.m, p.n, p.result_type, Format::ab),
          attributes};
}

}  // namespace

bool MayUse(dnnl::cpu_isa isa) {
  // An instruction set's bits include those of the sets that it extends.
  const auto bits = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

const dnnl::engine& Engine() {
  static const absl::NoDestructor<dnnl::engine> engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

const dnnl::stream& Stream() {
  thread_local const dnnl::stream stream(Engine());
  return stream;
}

dnnl::memory::desc Layout(int64_t rows, int64_t columns, Type type, Format format) {
  return {{rows, columns}, type == Type::kFloat ? dnnl::memory::data_type::f32 : dnnl::memory::data_type::bf16, format};
}

const Plan& Plan::For(const Problem& problem) {
  thread_local std::map<Problem, Plan> plans;
  if (plans.size() > kMaxPlans) plans.clear();
  return plans.try_emplace(problem, problem).first->second;
}

Plan::Plan(const Problem& problem) : Plan(Describe(problem)) {}

Plan::Plan(const dnnl::matmul::primitive_desc& description)
    : primitive_(description),
      b_layout_(description.weights_desc()),
      scratch_bytes_(description.scratchpad_desc().get_size()),
      a_(description.src_desc(), Engine(), nullptr),
      b_(b_layout_, Engine(), nullptr),
      bias_(description.bias_desc(), Engine(), nullptr),
      c_(description.dst_desc(), Engine(), nullptr),
      scratch_(description.scratchpad_desc(), Engine(), nullptr) {}

void Plan::Run(void* a, void* b, const float* bias, void* c) const {
  thread_local hwy::AlignedVector<uint8_t> scratch;
  if (scratch.size() < scratch_bytes_) scratch.resize(scratch_bytes_);
  std::array<dnnl_exec_arg_t, 5> arguments{};
  int count = 0;
  const auto add = [&](int name, const dnnl::memory& argument, void* data) {
    argument.set_data_handle(data);
    arguments[count++] = {name, argument.get()};
  };
  add(DNNL_ARG_SRC, a_, a);
  add(DNNL_ARG_WEIGHTS, b_, b);
  add(DNNL_ARG_DST, c_, c);
  if (bias != nullptr) add(DNNL_ARG_BIAS, bias_, const_cast<float*>(bias));
  if (scratch_bytes_ > 0) add(DNNL_ARG_SCRATCHPAD, scratch_, scratch.data());
  // The C++ interface wants the arguments in a hash map, which would be allocated for each run.
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), Stream().get(), count, arguments.data()),
                          "could not multiply matrices");
}

}  // namespace reprise::kernels::cpu
