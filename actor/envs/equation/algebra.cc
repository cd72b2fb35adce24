#include "actor/envs/equation/algebra.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "symengine/add.h"
#include "symengine/eval_double.h"
#include "symengine/mul.h"
#include "symengine/pow.h"
#include "symengine/rational.h"

namespace reprise::equation {
namespace {

using SymEngine::is_a;

constexpr int kMaxNodes = 256;
constexpr int kMaxDigits = 60;
constexpr int kMaxExponent = 64;
constexpr int kMaxExpandedTerms = 2000;

struct Fraction {
  Expression numerator;
  Expression denominator = SymEngine::one;
};

// The largest numerator or denominator in it.
double LargestNumber(const Expression& expression) {
  if (is_a<SymEngine::Integer>(*expression) || is_a<SymEngine::Rational>(*expression)) {
    Fraction number;
    SymEngine::as_numer_denom(expression, SymEngine::outArg(number.numerator), SymEngine::outArg(number.denominator));
    return std::max(std::abs(SymEngine::eval_double(*number.numerator)), SymEngine::eval_double(*number.denominator));
  }
  if (SymEngine::is_a_Number(*expression)) throw AlgebraError("a value is undefined or not real");
  double largest = 0;
  for (const Expression& part : expression->get_args()) largest = std::max(largest, LargestNumber(part));
  return largest;
}

// Also of a symbolic one, whose symbols a product may cancel.
void CheckExponent(const Expression& exponent) {
  if (LargestNumber(exponent) > kMaxExponent) {
    throw AlgebraError(absl::StrCat("an exponent has a number above ", kMaxExponent));
  }
}

void CheckExponents(const Expression& expression) {
  const SymEngine::vec_basic parts = expression->get_args();
  if (is_a<SymEngine::Pow>(*expression)) CheckExponent(parts[1]);
  std::ranges::for_each(parts, CheckExponents);
}

Expression Checked(const Expression& expression) {
  if (CountNodes(expression) > kMaxNodes) {
    throw AlgebraError(absl::StrCat("an expression has more than ", kMaxNodes, " nodes"));
  }
  if (LargestNumber(expression) >= std::pow(10.0, kMaxDigits)) {
    throw AlgebraError(absl::StrCat("a number has more than ", kMaxDigits, " digits"));
  }
  CheckExponents(expression);
  return expression;
}

// At least as many as multiplying out gives.
double BoundTerms(const Expression& expression) {
  const SymEngine::vec_basic parts = expression->get_args();
  double terms = 1;
  if (is_a<SymEngine::Add>(*expression)) {
    terms = 0;
    for (const Expression& part : parts) terms += BoundTerms(part);
  } else if (is_a<SymEngine::Mul>(*expression)) {
    for (const Expression& part : parts) terms *= BoundTerms(part);
  } else if (is_a<SymEngine::Pow>(*expression)) {
    // A sum of n terms to the power k has (n + k - 1) choose k.
    const double inner = BoundTerms(parts[0]);
    const double power = LargestNumber(parts[1]);
    for (int k = 1; k <= power && terms <= kMaxExpandedTerms; ++k) terms *= (inner + k - 1) / k;
  }
  if (terms <= kMaxExpandedTerms) return terms;
  throw AlgebraError(absl::StrCat("multiplying out gives more than ", kMaxExpandedTerms, " terms"));
}

Expression MultiplyOut(const Expression& expression) {
  BoundTerms(expression);
  return SymEngine::expand(expression);
}

// Both parts are multiplied out. SymEngine's as_numer_denom takes minutes over a short continued fraction.
Fraction ToFraction(const Expression& expression) {
  using SymEngine::mul;
  const SymEngine::vec_basic parts = expression->get_args();
  if (is_a<SymEngine::Pow>(*expression) && is_a<SymEngine::Integer>(*parts[1])) {
    const auto& exponent = SymEngine::down_cast<const SymEngine::Integer&>(*parts[1]);
    const Expression power = SymEngine::iabs(exponent);
    Fraction base = ToFraction(parts[0]);
    if (exponent.is_negative()) std::swap(base.numerator, base.denominator);
    return {MultiplyOut(SymEngine::pow(base.numerator, power)), MultiplyOut(SymEngine::pow(base.denominator, power))};
  }
  const bool sum = is_a<SymEngine::Add>(*expression);
  if (!sum && !is_a<SymEngine::Mul>(*expression)) return {expression};
  Fraction all = {sum ? SymEngine::zero : SymEngine::one};
  for (const Expression& part : parts) {
    const auto [above, below] = ToFraction(part);
    if (sum && SymEngine::eq(*below, *all.denominator)) {
      all.numerator = SymEngine::add(all.numerator, above);
      continue;
    }
    all.numerator = MultiplyOut(sum ? SymEngine::add(mul(all.numerator, below), mul(above, all.denominator))
                                    : mul(all.numerator, above));
    all.denominator = MultiplyOut(mul(all.denominator, below));
  }
  return all;
}

// So that -(-b - c) reads b + c.
Expression DivideTerms(const Expression& sum, const Expression& number) {
  SymEngine::vec_basic terms = is_a<SymEngine::Add>(*sum) ? sum->get_args() : SymEngine::vec_basic{sum};
  for (Expression& term : terms) term = SymEngine::div(term, number);
  return SymEngine::add(terms);
}

}  // namespace

Expression Apply(Operation operation, const Expression& left, const Expression& right) {
  switch (operation) {
    case Operation::kAdd:
      return Checked(SymEngine::add(left, right));
    case Operation::kSubtract:
      return Checked(SymEngine::add(left, DivideTerms(right, SymEngine::minus_one)));
    case Operation::kMultiply:
      return Checked(SymEngine::mul(left, right));
    case Operation::kDivide:
      if (IsZero(right)) throw AlgebraError("there is a division by zero");
      return Checked(SymEngine::is_a_Number(*right) ? DivideTerms(left, right) : SymEngine::div(left, right));
    case Operation::kRaise:
      CheckExponent(right);
      if (!IsZero(left)) return Checked(SymEngine::pow(left, right));
      if (!SymEngine::is_a_Number(*right)) throw AlgebraError("0 to a symbolic power is undefined");
      return Checked(SymEngine::pow(SymEngine::zero, right));
  }
  throw AlgebraError("unknown operation");
}

Expression Expand(const Expression& expression) { return Checked(MultiplyOut(expression)); }

bool IsZero(const Expression& expression) {
  return SymEngine::eq(*MultiplyOut(ToFraction(expression).numerator), *SymEngine::zero);
}

int CountNodes(const Expression& expression) {
  int nodes = 1;
  for (const Expression& part : expression->get_args()) nodes += CountNodes(part);
  return nodes;
}

std::string Print(const Expression& expression) { return absl::StrReplaceAll(expression->__str__(), {{"**", "^"}}); }

}  // namespace reprise::equation
