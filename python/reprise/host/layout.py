"""Makes one spec of the spaces of all agents."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gymnasium import spaces

from reprise.host.actions import Actions
from reprise.host.errors import UsageError, blame
from reprise.host.spaces import NUMERIC_SPACES, Leaf, Space, holds_numbers, make_leaf, name_of, walk
from reprise.v1.tensor_pb2 import EnvironmentSpec


class AgentSpaces(NamedTuple):
    # None for the only agent of a single-agent environment.
    name: str | None
    observations: Space
    actions: Space


@dataclass
class AgentLayout:
    name: str | None
    # By their index in the spec.
    leaves: dict[int, Leaf]
    actions: Actions


@dataclass
class Layout:
    spec: EnvironmentSpec
    agents: list[AgentLayout]


def lay_out(agents: Sequence[AgentSpaces], without_keys: Sequence[str] = ()) -> Layout:
    if not agents:
        raise UsageError("the environment has no agents")
    choice = _KeyChoice(without_keys)
    seen, actions = [], []
    for agent, prefix in zip(agents, _prefixes(agents), strict=True):
        with blame(agent.name):
            seen.append(choice.leaves(agent.observations, prefix))
            actions.append(Actions(agent.actions))
    choice.expect_all_used()

    union = {name: leaf.spec for leaves in seen for name, leaf in leaves.items()}
    index = {name: place for place, name in enumerate(sorted(union))}
    spec = EnvironmentSpec(
        observations=[union[name] for name in index], agent_count=len(agents), left_out=sorted(choice.left_out)
    )
    act_alike = all(own.spec == actions[0].spec for own in actions)
    if act_alike and len(actions[0].spec.choices) == 1:
        spec.action_count = actions[0].mask_width
    elif act_alike:
        spec.actions.CopyFrom(actions[0].spec)
    layout = Layout(spec, [])
    for agent, leaves, own in zip(agents, seen, actions, strict=True):
        layout.agents.append(AgentLayout(agent.name, {index[name]: leaves[name] for name in sorted(leaves)}, own))
        if agent.name is not None:
            keys = list(layout.agents[-1].leaves) if len(leaves) < len(union) else []
            spec.agents.add(name=agent.name, observations=keys, actions=None if act_alike else own.spec)
    return layout


def state_leaf(space: Space) -> Leaf:
    if isinstance(space, NUMERIC_SPACES):
        return make_leaf("state", (), space)
    flat = make_leaf("state", (), spaces.flatten_space(space))
    return flat._replace(encode=lambda state: flat.encode(spaces.flatten(space, state)))


def signature(observations: Space) -> tuple[bytes, ...]:
    """Equal for spaces that give the same leaves."""
    numeric = [(path, space) for path, space in walk(observations) if holds_numbers(space)]
    return tuple(sorted(make_leaf(name_of(path), path, space).spec.SerializeToString() for path, space in numeric))


def _prefixes(agents: Sequence[AgentSpaces]) -> list[str]:
    """Nothing where all agents see alike. Otherwise the agent's type, or a name if that type's agents differ."""
    kinds = [((agent.name or "").rstrip("0123456789_- ") or "agent", signature(agent.observations)) for agent in agents]
    if len({leaves for _, leaves in kinds}) == 1:
        return [""] * len(agents)
    first = {kind: agent.name for kind, agent in reversed(list(zip(kinds, agents, strict=True)))}
    variants = Counter(agent_type for agent_type, _ in first)
    return [f"{kind[0] if variants[kind[0]] == 1 else first[kind]}/" for kind in kinds]


class _KeyChoice:
    """Applies env.without_keys, and notes the keys that hold no numbers."""

    def __init__(self, without_keys: Sequence[str]) -> None:
        self.left_out: set[str] = set()
        self._without = list(without_keys)
        self._used: set[str] = set()
        self._names: set[str] = set()

    def leaves(self, space: Space, prefix: str) -> dict[str, Leaf]:
        leaves = {}
        for path, child in walk(space):
            own_name = name_of(path)
            name = prefix + own_name
            self._names.add(name)
            matches = {key for key in self._without for form in (name, own_name) if f"{form}/".startswith(f"{key}/")}
            if matches:
                self._used |= matches
            elif not holds_numbers(child):
                self.left_out.add(name)
            elif name in leaves:
                raise UsageError(f"two parts of the observation are both named '{name}'")
            else:
                leaves[name] = make_leaf(name, path, child)
        if not leaves:
            raise UsageError(
                f"nothing is left to observe in {space}: a key must be Box, Discrete, MultiDiscrete or MultiBinary, "
                "not empty, and not in env.without_keys"
            )
        return leaves

    def expect_all_used(self) -> None:
        for key in self._without:
            if key not in self._used:
                raise UsageError(f"env.without_keys has '{key}', but the keys are {', '.join(sorted(self._names))}")
