# A cue is shown once, and must be repeated 30 steps later. A right answer pays 1 and a wrong one -1, so a mean
# return of 0.9 is 95% right.
env:
  name: memory_chain
  args: {length: 30}
replay:
  # Gradients must reach from the answer back to the cue, so a window holds a whole episode after its burn-in.
  window_rows: 48
eval:
  episodes: 500
stop:
  eval_return: 0.98
  seconds: 300
