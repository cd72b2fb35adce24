# Level-based foraging: two agents that see two cells around them must lift each food together. The best return is 1.
algorithm: qmix
env:
  name: gymnasium:lbforaging:Foraging-2s-8x8-2p-2f-coop-v3
  team_reward: sum
model:
  encoder_layers: 2
actor:
  epsilon_schedule: linear
  epsilon_steps: 200000
replay:
  ratio: 8
learner:
  # Episodes have 50 steps and no clock. At 0.99, dawdling costs too little to be told from noise.
  discount: 0.95
  return_steps: 3
  target_period_updates: 50
eval:
  episodes: 300
  time_share: 0.15
stop:
  eval_return: 0.98
  env_steps: 2000000
