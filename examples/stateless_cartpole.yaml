# CartPole without its velocities: the agent must work them out from what it remembers.
env:
  name: stateless_cartpole
actor:
  count: 2
replay:
  shards: 2
stop:
  eval_return: 450
  seconds: 300
