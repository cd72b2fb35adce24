# Atari's Pong from pixels. The v5 games already take each action four times. The learner uses a GPU if there is one.
algorithm: ppo
env:
  name: gymnasium:ALE/Pong-v5
  grey: true
  resize: [84, 84]
model:
  core: none
  stacked_frames: 4
  width: 256
learner:
  learning_rate: 0.00025
  learning_rate_decay_updates: 0
ppo:
  epochs: 3
eval:
  episodes: 4
  env_copies: 4
  time_share: 0.1
stop:
  eval_return: 18
