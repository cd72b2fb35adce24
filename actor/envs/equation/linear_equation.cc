#include "actor/envs/equation/linear_equation.h"

#include <cmath>
#include <complex>
#include <functional>

#include "absl/strings/str_cat.h"
#include "actor/envs/equation/parse.h"
#include "symengine/add.h"
#include "symengine/eval_double.h"
#include "symengine/pow.h"
#include "symengine/symbol.h"
#include "symengine/visitor.h"

namespace reprise::equation {
namespace {

// At arbitrary values of the constants.
std::complex<double> Evaluate(const Expression& expression, const SymEngine::map_basic_basic& powers) {
  if (const auto power = powers.find(expression); power != powers.end()) return Evaluate(power->second, powers);
  if (SymEngine::is_a<SymEngine::Symbol>(*expression)) {
    return 0.5 + static_cast<double>(std::hash<std::string>()(Print(expression)) >> 11) * 0x1p-53;
  }
  if (SymEngine::is_a_Number(*expression)) return SymEngine::eval_double(*expression);
  const SymEngine::vec_basic parts = expression->get_args();
  if (SymEngine::is_a<SymEngine::Pow>(*expression))
    return std::pow(Evaluate(parts[0], powers), Evaluate(parts[1], powers));
  const bool sum = SymEngine::is_a<SymEngine::Add>(*expression);
  std::complex<double> all = sum ? 0 : 1;
  for (const Expression& part : parts) all = sum ? all + Evaluate(part, powers) : all * Evaluate(part, powers);
  return all;
}

// Algebra alone does not show that sqrt(8) - 2 * sqrt(2) or 4^n - 2^(2 * n) is 0.
bool Vanishes(const Expression& expression, const SymEngine::map_basic_basic& powers) {
  if (IsZero(expression)) return true;
  if (!SymEngine::is_a<SymEngine::Add>(*expression)) return false;
  double magnitude = 0;
  for (const Expression& term : expression->get_args()) magnitude += std::abs(Evaluate(term, powers));
  return std::abs(Evaluate(expression, powers)) < 1e-13 * magnitude;
}

}  // namespace

LinearEquation::LinearEquation(std::string_view text, const std::string& unknown_name) : written(text) {
  const auto symbol = SymEngine::symbol(unknown_name);
  unknown = symbol;
  const ParsedEquation parsed = ParseEquation(text, unknown);
  left = parsed.left;
  right = parsed.right;
  const Expression difference = Expand(Apply(Operation::kSubtract, left, right));
  slope = Expand(difference->diff(symbol));
  if (SymEngine::has_symbol(*slope, *unknown)) throw AlgebraError("it is not linear in " + unknown_name);
  offset = Expand(difference->subs({{unknown, SymEngine::zero}}));
  if (!SymEngine::has_symbol(*left, *unknown) && !SymEngine::has_symbol(*right, *unknown)) {
    throw AlgebraError(absl::StrCat("it does not depend on ", unknown_name, ". Write a product as a*", unknown_name,
                                    ", or name another unknown with env.args.unknown"));
  }
  if (Vanishes(slope, parsed.powers)) {
    throw AlgebraError(Vanishes(offset, parsed.powers) ? absl::StrCat("every ", unknown_name, " solves it")
                                                       : "it has no solution");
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
