# Self-play until no line of play beats it, which tictactoe_lines.py checks.
env:
  name: tictactoe
model:
  # The board says everything.
  core: none
  width: 128
actor:
  # Enough random moves to visit every position.
  epsilon_schedule: constant
  epsilon: 0.3
agents:
  random_share: 0
  past_share: 0
replay:
  window_rows: 8
  burn_in_rows: 0
  period_rows: 7
learner:
  batch_items: 64
eval:
  # Only the last weights are scored, since random moves cannot tell a perfect player from one that sets risky traps.
  period_updates: 10000
  episodes: 2000
stop:
  updates: 10000
