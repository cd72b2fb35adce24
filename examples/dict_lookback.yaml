# The task of dict_routed.yaml with no recurrent state between steps. The environment supplies its four latest
# vectors, and an LSTM reads them from a zero state. Also runs with algorithm=r2d2.
algorithm: ppo
env:
  name: recall_and_look
  args: {lookback: 4}
model:
  core: none
  encoders:
    RNN: {kind: lookback, cell: lstm}
    CNN: {kind: cnn, channels: first}
eval:
  episodes: 300
stop:
  eval_return: 0.97
  seconds: 300
