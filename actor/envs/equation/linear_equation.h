#ifndef ACTOR_ENVS_EQUATION_LINEAR_EQUATION_H_
#define ACTOR_ENVS_EQUATION_LINEAR_EQUATION_H_

#include <string>
#include <string_view>

#include "actor/envs/equation/algebra.h"

namespace reprise::equation {

// left = right, which is also slope * unknown + offset = 0. All of it may throw AlgebraError.
struct LinearEquation {
  // Refuses any that does not have exactly one solution.
  LinearEquation(std::string_view text, const std::string& unknown_name);

  // Left minus right at that value of the unknown, multiplied out.
  Expression Residual(const Expression& value) const;
  // Substitutes it into the sides as they were written.
  bool IsSolvedBy(const Expression& value) const;

  std::string written;
  Expression unknown;
  Expression left;
  Expression right;
  Expression slope;
  Expression offset;
  // Those of the slope and the offset.
  SymEngine::set_basic symbols;
};

}  // namespace reprise::equation

#endif  // ACTOR_ENVS_EQUATION_LINEAR_EQUATION_H_
