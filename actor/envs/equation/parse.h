#ifndef ACTOR_ENVS_EQUATION_PARSE_H_
#define ACTOR_ENVS_EQUATION_PARSE_H_

#include <string_view>

#include "actor/envs/equation/algebra.h"

namespace reprise::equation {

struct ParsedEquation {
  Expression left;
  Expression right;  // 0 if there is no "=".
  // A power with a symbolic exponent is given as a symbol, since SymEngine would not always cancel it. This maps such
  // symbols back.
  SymEngine::map_basic_basic powers;
};

// Throws AlgebraError, also if `unknown` is in a divisor, a root or an
// exponent. SymEngine's own parser is of no use here: it sets out to compute 9^9^9.
ParsedEquation ParseEquation(std::string_view text, const Expression& unknown);

}  // namespace reprise::equation

#endif  // ACTOR_ENVS_EQUATION_PARSE_H_
