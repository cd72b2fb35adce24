#include "actor/envs/equation/linear_equation.h"

#include <cmath>
#include <complex>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "actor/envs/equation/parse.h"
#include "symengine/add.h"
#include "symengine/eval_double.h"
#include "symengine/real_double.h"
#include "symengine/symbol.h"
#include "symengine/visitor.h"

namespace reprise::equation {
namespace {

// SymEngine does not see that sqrt(8) - 2 * sqrt(2) is 0, so a sum is also tried at arbitrary values.
bool Vanishes(const Expression& expression) {
  if (IsZero(expression)) return true;
  if (!SymEngine::is_a<SymEngine::Add>(*expression)) return false;
  SymEngine::map_basic_basic values;
  for (const Expression& symbol : SymEngine::free_symbols(*expression)) {
    values.emplace(symbol, SymEngine::real_double(std::log(3.0 + static_cast<double>(values.size()))));
  }
  std::complex<double> sum = 0;
  double magnitude = 0;
  for (const Expression& term : expression->get_args()) {
    const std::complex<double> value = SymEngine::eval_complex_double(*term->subs(values));
    sum += value;
    magnitude += std::abs(value);
  }
  return std::abs(sum) < 1e-13 * magnitude;
}

}  // namespace

LinearEquation::LinearEquation(std::string_view text, const std::string& unknown_name) : written(text) {
  const auto symbol = SymEngine::symbol(unknown_name);
  unknown = symbol;
  std::tie(left, right) = ParseEquation(text, unknown);
  const Expression difference = Expand(Apply(Operation::kSubtract, left, right));
  slope = Expand(difference->diff(symbol));
  if (SymEngine::has_symbol(*slope, *unknown)) throw AlgebraError("it is not linear in " + unknown_name);
  offset = Expand(difference->subs({{unknown, SymEngine::zero}}));
  if (!SymEngine::has_symbol(*left, *unknown) && !SymEngine::has_symbol(*right, *unknown)) {
    throw AlgebraError(absl::StrCat("it does not depend on ", unknown_name, ". Write a product as a*", unknown_name,
                                    ", or name another unknown with env.args.unknown"));
  }
  if (Vanishes(slope)) {
    throw AlgebraError(Vanishes(offset) ? absl::StrCat("every ", unknown_name, " solves it") : "it has no solution");
  }
  symbols = SymEngine::free_symbols(*difference);
  symbols.erase(unknown);
}

Expression LinearEquation::Residual(const Expression& value) const {
  return Expand(Apply(Operation::kAdd, Apply(Operation::kMultiply, slope, value), offset));
}

bool LinearEquation::IsSolvedBy(const Expression& value) const {
  const SymEngine::map_basic_basic substitution = {{unknown, value}};
  return IsZero(SymEngine::sub(left->subs(substitution), right->subs(substitution)));
}

}  // namespace reprise::equation
