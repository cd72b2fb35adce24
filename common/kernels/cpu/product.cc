#include "common/kernels/cpu/product.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "common/kernels/cpu/matrix.h"
#include "common/kernels/cpu/onednn.h"
#include "common/kernels/cpu/small_product.h"
#include "hwy/targets.h"

namespace reprise::kernels::cpu {
namespace {

using Format = dnnl::memory::format_tag;

// A layer's weights as the right side of a product, transposed or not, in each layout that has been asked for.
class PackedWeights : public Layer::Cache {
 public:
  static PackedWeights& Of(const Layer& layer) {
    if (layer.cache == nullptr) layer.cache = std::make_unique<PackedWeights>();
    return static_cast<PackedWeights&>(*layer.cache);
  }

  // As SmallProduct wants them.
  void* InPanels(const Layer& layer, bool transposed) {
    std::optional<Copy>& copy = panels_[transposed ? 1 : 0];
    if (!copy) {
      const Format panels = layer.weight.type == Type::kFloat ? Format::BA16a16b : Format::BA16a16b2a;
      copy.emplace(layer, transposed, WeightLayout(layer, transposed, panels));
    }
    return copy->Refresh(layer);
  }

  // oneDNN chooses among only a handful of layouts.
  void* InLayout(const Layer& layer, bool transposed, const dnnl::memory::desc& layout) {
    std::vector<Copy>& copies = others_[transposed ? 1 : 0];
    const auto found = std::ranges::find(copies, layout, &Copy::layout);
    return (found == copies.end() ? copies.emplace_back(layer, transposed, layout) : *found).Refresh(layer);
  }

 private:
  static dnnl::memory::desc WeightLayout(const Layer& layer, bool transposed, Format format) {
    const Matrix& w = layer.weight;
    return transposed ? Layout(w.columns, w.rows, w.type, format) : Layout(w.rows, w.columns, w.type, format);
  }

  struct Copy {
    Copy(const Layer& layer, bool transposed, dnnl::memory::desc layout)
        : layout(std::move(layout)),
          source(WeightLayout(layer, transposed, transposed ? Format::ba : Format::ab), Engine(), nullptr) {}

    void* Refresh(const Layer& layer) {
      if (version != layer.version) {
        source.set_data_handle(layer.weight.data);
        pack.execute(Stream(), source, packed);
        version = layer.version;
      }
      return packed.get_data_handle();
    }

    dnnl::memory::desc layout;
    dnnl::memory source;
    dnnl::memory packed{layout, Engine()};
    dnnl::reorder pack{source, packed};
    std::optional<uint64_t> version;
  };

  std::array<std::optional<Copy>, 2> panels_;
  std::array<std::vector<Copy>, 2> others_;
};

bool IsSmall(Type type, int64_t multiplications) {
  // Where oneDNN's start-up stops showing. It wins sooner with more threads, or with better bf16 instructions.
  constexpr int64_t kMultiplications = 1 << 22;
  static const bool highway_has_dots = (hwy::SupportedTargets() & (HWY_AVX3_ZEN4 | HWY_AVX3_SPR)) != 0;
  static const int64_t bfloat16_advantage = highway_has_dots && !MayUse(dnnl::cpu_isa::avx512_core_amx) ? 1 : 16;
  const int64_t advantage = std::min(omp_get_max_threads(), 4) * (type == Type::kFloat ? 1 : bfloat16_advantage);
  return multiplications * advantage <= kMultiplications;
}

void MultiplyByWeights(Operation operation, const Layer& layer, Matrix a, Matrix c, Prefetcher& next) {
  const bool forward = operation != Operation::kProjectBack;
  const float* bias = forward ? layer.bias : nullptr;
  PackedWeights& weights = PackedWeights::Of(layer);
  if (IsSmall(a.type, c.rows * c.columns * a.columns)) {
    SmallProduct(a, weights.InPanels(layer, forward), bias, operation == Operation::kProjectAndRelu, c, next);
  } else {
    const Problem problem{operation, a.type, c.type, c.rows, c.columns, a.columns};
    const Plan& plan = Plan::For(problem);
    plan.Run(a.data, weights.InLayout(layer, forward, plan.b_layout()), bias, c.data);
  }
}

}  // namespace

void Project(const Layer& layer, Matrix x, bool relu, Matrix y, Prefetcher& next) {
  MultiplyByWeights(relu ? Operation::kProjectAndRelu : Operation::kProject, layer, x, y, next);
}

void ProjectBack(const Layer& layer, Matrix dy, Matrix dx, Prefetcher& next) {
  MultiplyByWeights(Operation::kProjectBack, layer, dy, dx, next);
}

void WeightGradient(Matrix x, Matrix dy, LayerGradient gradient) {
  std::fill_n(gradient.bias, dy.columns, 0.0F);
  // It goes by blocks of rows, so only the weights' size counts: small if their product with a typical batch is.
  constexpr int64_t kTypicalRows = 64;
  if (!IsSmall(x.type, kTypicalRows * x.columns * dy.columns)) {
    const Problem problem{Operation::kWeightGradient, x.type, Type::kFloat, dy.columns, x.columns, x.rows};
    Plan::For(problem).Run(dy.data, x.data, /*bias=*/nullptr, gradient.weight);
    return AddRows(dy, gradient.bias);
  }
  std::fill_n(gradient.weight, dy.columns * x.columns, 0.0F);
  // 96 lanes, so that the columns of x which are being multiplied stay in a 32 KiB L1 cache.
  const int64_t block_rows = x.type == Type::kFloat ? 96 : 192;
  for (int64_t begin = 0; begin < x.rows; begin += block_rows) {
    const int64_t count = std::min(block_rows, x.rows - begin);
    Prefetcher next;
    next.Add(x, begin + count, block_rows);
    next.Add(dy, begin + count, block_rows);
    AddRows(Rows(dy, begin, count), gradient.bias);
    AddSmallGradient(Rows(x, begin, count), Rows(dy, begin, count), gradient.weight, next);
  }
}

}  // namespace reprise::kernels::cpu
