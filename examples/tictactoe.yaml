# Self-play until no line of play beats it, which tictactoe_lines.py checks.
env:
  name: tictactoe
model:
  # The board says everything.
  core: none
  width: 128
  encoder_layers: 2
actor:
  # Enough random moves to visit every position.
  epsilon_schedule: constant
  epsilon: 0.5
agents:
  random_share: 0
  past_share: 0
replay:
  window_rows: 8
  burn_in_rows: 0
  period_rows: 7
  ratio: 6
learner:
  batch_items: 64
  # Longer returns would count its own random moves against a position.
  return_steps: 1
  discount: 0.9
  value_rescaling: false
  learning_rate: 0.004
  learning_rate_decay_updates: 100
eval:
  # Only the last weights are scored, since random moves cannot tell a perfect player from one that sets risky traps.
  period_updates: 20000
  episodes: 2000
stop:
  updates: 20000
