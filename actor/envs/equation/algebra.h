// SymEngine's arithmetic, within bounds on time and memory. It works out any power of numbers at once, so nothing may
// reach it unchecked. Every function throws AlgebraError for a result that is too large, undefined or not real.
#ifndef ACTOR_ENVS_EQUATION_ALGEBRA_H_
#define ACTOR_ENVS_EQUATION_ALGEBRA_H_

#include <cstdint>
#include <stdexcept>
#include <string>

#include "symengine/basic.h"

namespace reprise::equation {

using Expression = SymEngine::RCP<const SymEngine::Basic>;

class AlgebraError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

enum class Operation : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kRaise };

Expression Apply(Operation operation, const Expression& left, const Expression& right);
// Multiplies out.
Expression Expand(const Expression& expression);
// Over a common denominator, so also where terms only cancel there.
bool IsZero(const Expression& expression);

int CountNodes(const Expression& expression);
// With ^ for powers.
std::string Print(const Expression& expression);

}  // namespace reprise::equation

#endif  // ACTOR_ENVS_EQUATION_ALGEBRA_H_
