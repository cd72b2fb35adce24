# The two-step game under uniformly random play, as in the QMIX paper. QMIX finds the branch that pays 8. With
# algorithm=vdn the team's value must be a sum, which rates that branch too low, and the latest checkpoint earns 7.
algorithm: qmix
env:
  name: two_step
actor:
  epsilon_schedule: constant
  epsilon: 1
replay:
  sampling: uniform
stop:
  updates: 1000
