# A Dict observation. The vector goes through the LSTM, the image through a CNN, and they merge after the LSTM.
# The best return is 1, and without either input or without memory it is 0. Also runs with algorithm=r2d2.
algorithm: ppo
env:
  name: recall_and_look
model:
  core: lstm
  encoders:
    RNN: {kind: mlp, route: core}
    CNN: {kind: cnn, route: around, channels: first}
eval:
  episodes: 300
stop:
  eval_return: 0.97
  seconds: 300
