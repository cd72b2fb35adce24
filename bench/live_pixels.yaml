# The network and batches of `update/pixels`, fed by actors and shards on a 16-core host. Actors share the GPU.
env: {name: cued_catch}
model: {core: lstm, width: 512, stacked_frames: 4}
actor: {count: 1, env_copies: 1024, device: cuda}
replay: {shards: 4, window_rows: 120, burn_in_rows: 40, period_rows: 40, ratio: 16}
learner: {batch_items: 64, return_steps: 5, learning_rate: 0.0003}
eval: {enabled: false}
