# An LSTM Q-agent that solves a linear equation. Try your own: env.args.equation="3*x + 2 = 5*x - 4".
# `reprise eval RUN_DIR` then prints the moves and the solution.
env:
  name: equation
  args: {equation: a0*x + a1 = 0}
model:
  core: lstm
  auto_encoders: pixels  # One MLP for the node codes and the adjacency matrix.
actor:
  # The way to the solution costs reward at first, so only exploring finds it.
  epsilon_schedule: constant
  epsilon: 0.6
replay:
  window_rows: 12
  burn_in_rows: 0
  period_rows: 8
  ratio: 4
learner:
  discount: 0.95
  return_steps: 1
eval:
  episodes: 16
stop:
  eval_return: 3.4  # Whatever the equation, solving it in three moves returns 3.5.
  seconds: 300
