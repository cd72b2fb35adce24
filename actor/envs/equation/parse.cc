#include "actor/envs/equation/parse.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "symengine/rational.h"
#include "symengine/symbol.h"
#include "symengine/visitor.h"

namespace reprise::equation {
namespace {

using enum Operation;
using SymEngine::integer;

constexpr int kMaxLength = 1000;
constexpr int kMaxDepth = 16;

bool StartsName(char letter) { return absl::ascii_isalpha(letter) || letter == '_'; }

// Such as "a" or "a0": what people write side by side for a product.
bool IsShortName(std::string_view name) {
  return !name.empty() && absl::ascii_isalpha(name[0]) && std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
}

void RefuseRunTogether(std::string_view name, std::string_view unknown) {
  std::string_view factor = name;
  if (!IsShortName(unknown) || !(absl::ConsumeSuffix(&factor, unknown) || absl::ConsumePrefix(&factor, unknown)))
    return;
  if (!IsShortName(factor)) return;
  throw AlgebraError(absl::StrCat("'", name, "' would be one constant. Write a product as ", factor, "*", unknown,
                                  ", or name the constant ", factor, "_", unknown));
}

class Parser {
 public:
  Parser(std::string_view text, const Expression& unknown) : length_(text.size()), rest_(text), unknown_(unknown) {}

  ParsedEquation Equation() {
    const Expression left = Sum(0);
    const Expression right = Take("==") || Take("=") ? Sum(0) : Expression(SymEngine::zero);
    if (!rest_.empty()) Expected("an operator");
    return {left, right, powers_};
  }

 private:
  char Peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }

  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  [[noreturn]] void Expected(std::string_view what) const {
    const std::string where = rest_.empty() ? "the end" : absl::StrCat("character ", length_ - rest_.size() + 1);
    throw AlgebraError(absl::StrCat("expected ", what, " at ", where));
  }

  const Expression& WithoutUnknown(const Expression& part, std::string_view place) const {
    if (!SymEngine::has_symbol(*part, *unknown_)) return part;
    throw AlgebraError(absl::StrCat("it is not linear: ", Print(unknown_), " is in ", place));
  }

  Expression Sum(int depth) {
    for (Expression sum = Product(depth);;) {
      const bool plus = Take("+");
      if (!plus && !Take("-")) return sum;
      sum = Apply(plus ? kAdd : kSubtract, sum, Product(depth));
    }
  }

  // "3x" and "2(x + 1)" are products.
  Expression Product(int depth) {
    for (Expression product = Power(depth);;) {
      if (Take("/")) {
        product = Apply(kDivide, product, WithoutUnknown(Power(depth), "a divisor"));
      } else if (Take("*") || StartsName(Peek()) || Peek() == '(') {
        product = Apply(kMultiply, product, Power(depth));
      } else {
        return product;
      }
    }
  }

  Expression Power(int depth) {
    if (depth > kMaxDepth) throw AlgebraError(absl::StrCat("it is nested more than ", kMaxDepth, " deep"));
    if (Take("+")) return Power(depth + 1);
    if (Take("-")) return Apply(kSubtract, SymEngine::zero, Power(depth + 1));
    const Expression base = Atom(depth);
    if (!Take("^") && !Take("**")) return base;
    const Expression exponent = WithoutUnknown(Power(depth + 1), "an exponent");
    const bool whole = SymEngine::is_a<SymEngine::Integer>(*exponent) &&
                       SymEngine::down_cast<const SymEngine::Integer&>(*exponent).is_positive();
    const Expression power = Apply(kRaise, whole ? base : WithoutUnknown(base, "a power"), exponent);
    if (SymEngine::is_a_Number(*exponent) || SymEngine::is_a_Number(*power)) return power;
    const Expression symbol = SymEngine::symbol(absl::StrCat("(", Print(power), ")"));
    powers_.emplace(symbol, power);
    return symbol;
  }

  Expression Atom(int depth) {
    if (Take("(")) return RestOfBrackets(depth);
    if (absl::ascii_isdigit(Peek(Peek() == '.' ? 1 : 0))) return Number();
    if (!StartsName(Peek())) Expected("a number, a name or '('");
    size_t length = 1;
    while (StartsName(Peek(length)) || absl::ascii_isdigit(Peek(length))) ++length;
    const std::string name(rest_.substr(0, length));
    rest_.remove_prefix(length);
    if (!Take("(")) {
      RefuseRunTogether(name, Print(unknown_));
      return SymEngine::symbol(name);
    }
    if (name == "sqrt")
      return Apply(kRaise, WithoutUnknown(RestOfBrackets(depth), "a root"), SymEngine::rational(1, 2));
    throw AlgebraError(absl::StrCat("functions other than sqrt are not supported, and ", name, "(...) is one",
                                    IsShortName(name) ? absl::StrCat("; for a product, write ", name, "*(...)") : ""));
  }

  Expression RestOfBrackets(int depth) {
    const Expression inner = Sum(depth + 1);
    if (!Take(")")) Expected("')'");
    return inner;
  }

  // Exact: 0.1 is 1/10.
  Expression Number() {
    Expression number = Digits(SymEngine::zero);
    if (absl::ConsumePrefix(&rest_, ".")) {
      const size_t before = rest_.size();
      number = Digits(number);
      number = Apply(kDivide, number, Apply(kRaise, integer(10), integer(before - rest_.size())));
    }
    const size_t sign = Peek(1) == '-' || Peek(1) == '+' ? 1 : 0;
    if (absl::ascii_tolower(Peek()) != 'e' || !absl::ascii_isdigit(Peek(1 + sign))) return number;
    const Operation scale = Peek(1) == '-' ? kDivide : kMultiply;
    rest_.remove_prefix(1 + sign);
    return Apply(scale, number, Apply(kRaise, integer(10), Digits(SymEngine::zero)));
  }

  Expression Digits(Expression number) {
    for (; absl::ascii_isdigit(Peek()); rest_.remove_prefix(1)) {
      number = Apply(kAdd, Apply(kMultiply, number, integer(10)), integer(Peek() - '0'));
    }
    return number;
  }

  const size_t length_;
  std::string_view rest_;
  const Expression& unknown_;
  SymEngine::map_basic_basic powers_;
};

}  // namespace

ParsedEquation ParseEquation(std::string_view text, const Expression& unknown) {
  if (text.size() > kMaxLength) throw AlgebraError(absl::StrCat("it is longer than ", kMaxLength, " characters"));
  return Parser(text, unknown).Equation();
}

}  // namespace reprise::equation
