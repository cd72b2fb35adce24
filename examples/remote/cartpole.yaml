# PPO on a CartPole that runs in another program, with each rollout consumed once. Start a client by hand, or add
# env.args.command: see "Remote clients" in docs/environments.md.
algorithm: ppo
env:
  name: remote
  max_episode_steps: 500
model:
  core: none
actor:
  env_copies: 32  # As many as a client brings. It sizes the batch.
learner:
  discount: 0.99
ppo:
  gae_lambda: 0.95
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.001
  normalize_advantages: true
stop:
  eval_return: 475
