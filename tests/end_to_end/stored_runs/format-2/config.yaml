format_version: 2
algorithm: r2d2
seed: 0
env:
  name: memory_chain
  args: {length: 2}
  wrappers: []
  max_episode_steps: 0
  copies_per_process: 0
  without_keys: []
  grey: false
  resize: []
  frame_skip: 1
  team_reward: mean
model:
  core: gru
  width: 8
  previous_action: true
  normalize_observations: true
  stacked_frames: 1
  precision: auto
  encoders: {}
  auto_encoders: all
  encoder_layers: 1
  dueling: true
actor:
  count: 1
  env_copies: 4
  device: cpu
  epsilon: 0.4
  epsilon_exponent: 7.0
  epsilon_schedule: ladder
  epsilon_start: 1.0
  epsilon_end: 0.05
  epsilon_steps: 50000.0
  epsilon_delay_steps: 0
replay:
  shards: 1
  sampling: prioritized
  window_rows: 40
  burn_in_rows: 4
  period_rows: 16
  capacity_items: 64
  capacity_bytes: 4000000000
  min_items: 64
  ratio: 12.0
  priority_exponent: 0.6
  importance_exponent: 0.4
  snapshot_seconds: 600.0
learner:
  device: auto
  batch_items: 32
  learning_rate: 0.002
  learning_rate_decay_updates: 2000
  adam_epsilon: 1.0e-08
  max_gradient_norm: 40.0
  discount: 0.997
  return_steps: 2
  double_q: true
  value_rescaling: true
  priority_max_share: 0.9
  target_period_updates: 25
  target_step: 1.0
  push_period_updates: 8
  push_bytes_per_second: 2.0e+08
  checkpoint_seconds: 60.0
  threads: 1
  normalize_rewards: true
  reward_factor: 1.0
  loss: squared
  huber_delta: 1.0
  weight_decay: 0.0
eval:
  enabled: true
  episodes: 100
  period_updates: 100
  time_share: 0.25
  max_episode_steps: 27000
  args: {}
  epsilon: 0.0
  env_copies: 16
  max_seconds: 20.0
  opponent: random
stop:
  eval_return: null
  env_steps: null
  seconds: null
  updates: 400
agents:
  sharing: by_type
  weights: {}
  policies: {}
  id_input: true
  self_play: auto
  past_share: 0.2
  random_share: 0.1
  pool_versions: 16
  pool_period_updates: 500
