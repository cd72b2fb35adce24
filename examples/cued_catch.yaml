# A game of 84 x 84 pixels that needs memory. The best return is 1, and without memory it is 0.5.
# The learner uses a GPU if there is one.
env:
  name: cued_catch
model:
  width: 128
actor:
  count: 4
replay:
  window_rows: 32
  burn_in_rows: 2
learner:
  learning_rate: 0.0005
eval:
  episodes: 200
stop:
  eval_return: 0.95
