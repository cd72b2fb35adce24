# The network and batches of `update/vector`, fed by actors and shards on a 16-core host.
env: {name: signal_match}
model: {core: lstm, width: 128}
actor: {count: 6, env_copies: 64}
replay: {shards: 4, window_rows: 80, burn_in_rows: 20, period_rows: 40, ratio: 16, capacity_items: 100000}
learner: {batch_items: 64, return_steps: 5, learning_rate: 0.0005}
eval: {enabled: false}
