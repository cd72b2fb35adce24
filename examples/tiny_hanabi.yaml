# Two players see one card each. 8 needs no signalling, and the best return is 10.
algorithm: ppo
env:
  name: openspiel:tiny_hanabi
ppo:
  # Keeps both players trying the moves that only pay once they mean something.
  entropy_weight: 0.3
eval:
  episodes: 2000
  period_updates: 150
stop:
  updates: 150
