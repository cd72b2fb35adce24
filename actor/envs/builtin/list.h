#ifndef ACTOR_ENVS_BUILTIN_LIST_H_
#define ACTOR_ENVS_BUILTIN_LIST_H_

#include <string_view>

#include "actor/envs/environment.h"

namespace reprise {

using DescribeBuiltin = EnvironmentKind(Arguments& arguments);

struct Builtin {
  std::string_view name;
  DescribeBuiltin* describe;
};

DescribeBuiltin DescribeCartPole, DescribeStatelessCartPole, DescribeMemoryChain, DescribeNim, DescribeCuedCatch,
    DescribeSignalMatch, DescribeRecallAndLook, DescribeEquation, DescribeTwoStep, DescribeTicTacToe;

inline constexpr Builtin kBuiltins[] = {
    {"cartpole", DescribeCartPole},
    {"stateless_cartpole", DescribeStatelessCartPole},
    {"memory_chain", DescribeMemoryChain},
    {"nim", DescribeNim},
    {"cued_catch", DescribeCuedCatch},
    {"signal_match", DescribeSignalMatch},
    {"recall_and_look", DescribeRecallAndLook},
    {"equation", DescribeEquation},
    {"two_step", DescribeTwoStep},
    {"tictactoe", DescribeTicTacToe},
};

}  // namespace reprise

#endif  // ACTOR_ENVS_BUILTIN_LIST_H_
