"""Plays every line of tic-tac-toe against a run of the built-in game, from both seats:

    reprise eval RUN_DIR env.name=python:examples/tictactoe_lines.py:EveryLine agents.self_play=off \\
        eval.env_copies=1 --episodes 1400

A greedy policy leaves at most 1,329 lines. It never loses if the mean of `lost` is 0 and that of `all_played` is not.
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

ROWS = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
EMPTY, POLICY, OPPONENT = range(3)


class EveryLine(AECEnv):  # type: ignore[misc]
    """Only the policy's seat gets turns. The opponent's choices count up like an odometer from game to game."""

    metadata: ClassVar[dict[str, Any]] = {"name": "every_line"}
    possible_agents: ClassVar[list[str]] = ["player_0", "player_1"]

    def __init__(self) -> None:
        self.observation_spaces = dict.fromkeys(self.possible_agents, spaces.MultiDiscrete([3] * 9))
        self.action_spaces = dict.fromkeys(self.possible_agents, spaces.Discrete(9))
        # For each choice of the line, from the seat on: how many options it has yet to try.
        self.line: list[int] = []
        self.all_played = False

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        return self.board

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.agents = list(self.possible_agents)
        self.board = np.full(9, EMPTY)
        self.depth = 0
        self.agent_selection = self.agents[self.choose(2)]
        if self.agent_selection == "player_1":
            self.answer()
        self.report()

    def step(self, action: int) -> None:
        self.board[action] = POLICY
        if not self.is_over():
            self.answer()
        if self.is_over():
            self.next_line()
        self.report()

    def choose(self, options: int) -> int:
        if self.depth == len(self.line):
            self.line.append(options - 1)
        self.depth += 1
        return self.line[self.depth - 1]

    def next_line(self) -> None:
        while self.line and self.line[-1] == 0:
            self.line.pop()
        if self.line:
            self.line[-1] -= 1
        else:
            self.all_played = True

    def answer(self) -> None:
        free = np.flatnonzero(self.board == EMPTY)
        self.board[free[self.choose(len(free))]] = OPPONENT

    def has_won(self, side: int) -> bool:
        return any(all(self.board[cell] == side for cell in row) for row in ROWS)

    def is_over(self) -> bool:
        return self.has_won(POLICY) or self.has_won(OPPONENT) or EMPTY not in self.board

    def report(self) -> None:
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, self.is_over())
        self.truncations = dict.fromkeys(self.agents, False)
        info = {"action_mask": self.board == EMPTY, "lost": self.has_won(OPPONENT), "all_played": self.all_played}
        self.infos = dict.fromkeys(self.agents, info)
