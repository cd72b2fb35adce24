#ifndef ACTOR_ENVS_EQUATION_PARSE_H_
#define ACTOR_ENVS_EQUATION_PARSE_H_

#include <string_view>
#include <utility>

#include "actor/envs/equation/algebra.h"

namespace reprise::equation {

// The two sides. Without "=" the right one is 0. Throws AlgebraError, also if `unknown` is in a divisor, a root or an
// exponent. SymEngine's own parser is of no use here: it sets out to compute 9^9^9.
std::pair<Expression, Expression> ParseEquation(std::string_view text, const Expression& unknown);

}  // namespace reprise::equation

#endif  // ACTOR_ENVS_EQUATION_PARSE_H_
