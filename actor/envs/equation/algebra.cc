#include "actor/envs/equation/algebra.h"

#include <algorithm>
#include <cmath>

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
constexpr int kMaxExpandedTerms = 10'000;

struct Fraction {
  explicit Fraction(const Expression& expression) {
    SymEngine::as_numer_denom(expression, SymEngine::outArg(numerator), SymEngine::outArg(denominator));
  }

  Expression numerator;
  Expression denominator;
};

// The largest numerator or denominator in it.
double LargestNumber(const Expression& expression) {
  if (is_a<SymEngine::Integer>(*expression) || is_a<SymEngine::Rational>(*expression)) {
    const Fraction number(expression);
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
      // Spelt as 0, so that a negative power of it is seen to be undefined.
      return Checked(SymEngine::pow(IsZero(left) ? Expression(SymEngine::zero) : left, right));
  }
  throw AlgebraError("unknown operation");
}

Expression Expand(const Expression& expression) { return Checked(MultiplyOut(expression)); }

bool IsZero(const Expression& expression) {
  return SymEngine::eq(*MultiplyOut(Fraction(expression).numerator), *SymEngine::zero);
}

int CountNodes(const Expression& expression) {
  int nodes = 1;
  for (const Expression& part : expression->get_args()) nodes += CountNodes(part);
  return nodes;
}

std::string Print(const Expression& expression) { return absl::StrReplaceAll(expression->__str__(), {{"**", "^"}}); }

}  // namespace reprise::equation
