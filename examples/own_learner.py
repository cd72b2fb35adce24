"""Your own PyTorch learner on Reprise's replay: prioritised n-step double DQN on CartPole, over two shards.

./run pip install torch && ./run python examples/own_learner.py
"""

import argparse
import copy
import sys

import gymnasium
import numpy as np
import torch
from torch import nn

import reprise

COPIES, BATCH, N_STEPS, DISCOUNT = 16, 128, 5, 0.99
TARGET_RETURN = 475

TABLE = reprise.Table(
    "steps",
    {
        "observation": reprise.Column(np.float32, (4,)),
        # Whether the observation is its episode's last. The action and the reward then mean nothing.
        "last": reprise.Column(np.bool_),
        "terminal": reprise.Column(np.bool_),
        "action": reprise.Column(np.int64),
        "reward": reprise.Column(np.float32),
    },
    window=N_STEPS + 1,
    selector="prioritized",
    priority_exponent=0.6,
    capacity_items=50_000,
    min_items=500,
)


def make_copies(count: int) -> gymnasium.vector.VectorEnv:
    return gymnasium.make_vec("CartPole-v1", count, vectorization_mode="vector_entry_point")


@torch.no_grad()
def best_actions(network: nn.Module, observations: np.ndarray) -> np.ndarray:
    return network(torch.from_numpy(observations)).argmax(-1).numpy()


def td_errors(network: nn.Module, target: nn.Module, batch: reprise.Batch) -> torch.Tensor:
    data = {name: torch.from_numpy(array) for name, array in batch.data.items()}  # Each [BATCH, window, ...].
    with torch.no_grad():
        best = network(data["observation"]).argmax(-1, keepdim=True)
        values = target(data["observation"]).gather(-1, best).squeeze(-1) * ~data["terminal"]
        returns = values[:, -1]
        for step in reversed(range(N_STEPS)):
            returns = torch.where(data["last"][:, step], values[:, step], data["reward"][:, step] + DISCOUNT * returns)
    chosen = network(data["observation"][:, 0]).gather(-1, data["action"][:, :1]).squeeze(-1)
    return (returns - chosen) * ~data["last"][:, 0]


def evaluate(network: nn.Module, seed: int, episodes: int = 20) -> float:
    copies = make_copies(episodes)
    observations, _ = copies.reset(seed=seed)
    returns, running = np.zeros(episodes), np.ones(episodes, bool)
    while running.any():
        observations, rewards, terminated, truncated, _ = copies.step(best_actions(network, observations))
        returns += rewards * running
        running &= ~(terminated | truncated)
    return float(returns.mean())


def learn(writer: reprise.Writer, sampler: reprise.Sampler, seed: int, steps: int) -> bool:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2))
    target = copy.deepcopy(network)
    optimizer = torch.optim.Adam(network.parameters(), lr=2e-3, fused=True)
    copies = make_copies(COPIES)
    observations, _ = copies.reset(seed=seed)
    last = terminal = np.zeros(COPIES, bool)

    for step in range(1, steps + 1):
        explore = random.random(COPIES) < max(0.05, 1 - step / 1000)
        actions = np.where(explore, random.integers(2, size=COPIES), best_actions(network, observations))
        following, rewards, terminated, truncated, _ = copies.step(actions)
        rows = {"observation": observations, "last": last, "terminal": terminal, "action": actions, "reward": rewards}
        writer.extend(rows, stream=np.arange(COPIES))  # One step for each copy's stream.
        observations, last, terminal = following, terminated | truncated, terminated
        if step <= 100:  # Until both shards have min_items.
            writer.flush()
            continue

        batch = sampler.sample()
        errors = td_errors(network, target, batch)
        optimizer.zero_grad()
        (torch.from_numpy(batch.weights) * errors**2).mean().backward()
        optimizer.step()
        sampler.update_priorities(batch.keys, errors.detach().abs().numpy() + 1e-3)

        if step % 25 == 0:
            target.load_state_dict(network.state_dict())
        if step % 250 == 0:
            score = evaluate(network, seed + step)
            print(f"{step * COPIES} steps: return {score:.1f}", flush=True)
            if score >= TARGET_RETURN:
                return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    torch.set_num_threads(1)
    with reprise.Server([TABLE]) as first, reprise.Server([TABLE]) as second:
        client = reprise.Client([first.address, second.address])
        with client.writer(TABLE.name) as writer, client.sampler(TABLE.name, BATCH) as sampler:
            solved = learn(writer, sampler, seed, steps=30_000)
        print("Items sampled from each shard:", [shard.sampled_items for shard in client.statistics(TABLE.name)])
    if not solved:
        sys.exit(f"The return stayed below {TARGET_RETURN}.")


if __name__ == "__main__":
    main()
