"""The peer of `host/cartpole`: a bare Python loop over the same 16 copies, with actions drawn beforehand."""

import json
import random
import time

import gymnasium

COPIES = 16
ROUNDS = 10
ROUND_SECONDS = 0.2


def best_rate() -> float:
    envs = [gymnasium.make("CartPole-v1", disable_env_checker=True) for _ in range(COPIES)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    batches = [random.choices((0, 1), k=COPIES) for _ in range(1000)]
    over = [False] * COPIES
    best = 0.0
    for _ in range(ROUNDS):
        start = time.perf_counter()
        count = 0
        while time.perf_counter() - start < ROUND_SECONDS:
            for copy, action in enumerate(batches[count % len(batches)]):
                if over[copy]:  # A reset counts as a step, as it does on the tape.
                    envs[copy].reset()
                    over[copy] = False
                else:
                    _, _, terminated, truncated, _ = envs[copy].step(action)
                    over[copy] = terminated or truncated
            count += 1
        best = max(best, count * COPIES / (time.perf_counter() - start))
    return best


if __name__ == "__main__":
    print(json.dumps({"case": "host/cartpole", "peer": "Python loop", "value": round(best_rate()), "unit": "steps/s"}))
