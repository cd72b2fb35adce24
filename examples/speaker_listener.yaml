# A speaker that sees the goal must tell a listener where to go. Ignoring the message earns about -16 at best.
algorithm: mappo
env:
  name: pettingzoo:mpe2.simple_speaker_listener_v4
eval:
  episodes: 1000
  time_share: 0.15
stop:
  eval_return: -10
  seconds: 600
