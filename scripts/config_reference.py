"""Prints docs/configuration.md, given config.proto as a descriptor set with imports and source information."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, EnumValueDescriptor, FieldDescriptor

INTRODUCTION = """\
<!-- Generated from proto/reprise/v1/config.proto and scripts/config_reference.py by `./run format`. -->

# Configuration

A run takes its settings from a YAML file, and then from `key=value` arguments, of which the last wins. Only `env.name`
is required. The run directory's `config.yaml` holds every key that its algorithm reads, with the value that was used.
The file may also be JSON, or [RL4J's](#rl4j-files).

```yaml
env:
  name: gymnasium:FrozenLake-v1
  args: {is_slippery: false}
model.core: lstm
stop:
  env_steps: 1e6
```

```
./run train lake.yaml seed=3 env.args.map_name=8x8 stop.env_steps=null
```

| Topic | Rule |
|---|---|
| Keys | Nested or dotted, in any letter case. Names inside a mapping such as `args` are kept exactly. |
| Values | YAML, also after `=`. `1e6` and `100_000` are whole numbers. `null` unsets a key that has no default. |
| Inside `args` | A value keeps its type: `3`, `3.0`, `true` (or `yes`, `on`), `null`, a list, a mapping or text. \
Quotes make it text, as in `env.args.level='"3"'`. |
| Lists and mappings | `env.args={a: 1}` replaces all arguments, and `env.args.a=1` only that one. \
A list is replaced whole, and a lone value is a list of one. |
| Algorithms | Some have defaults of their own, and some keys are marked *only* or *not* for some. \
Another algorithm refuses such a key, unless it holds its default. |
| Derived defaults | For `dqn`, `replay.window_rows` grows to `burn_in_rows` + `period_rows` + `learner.return_steps`. \
With a core, `dqn` takes `r2d2`'s window, burn-in, period, capacity, `min_items`, ratio and batch. \
A single environment copy gets one shard. |
| `format_version` | A run writes 2. A file of version 1 is read with `model.auto_encoders=pixels` \
and `agents.id_input=false`. |
| `--resume` | Refuses a new value for a key that is marked *fixed* below. |
| Layers | A resumed run's settings, then the file, then all arguments. A key that a later layer leaves without \
effect, as `algorithm=ppo` does a file's `replay.window_rows`, is dropped with a notice. |
| Refused | Unknown and duplicate keys, NaN, YAML tags, and a changed key that would have no effect. |
| Limits | 256 KiB, also with aliases expanded, and 20 levels of nesting. |\
"""

ENCODERS = """\
`KEY` is an observation key, in its own letter case and with `/` between nested names. `model.encoders.KEY=cnn` is short
for `model.encoders.KEY.kind=cnn`, and `model.encoders.KEY=null` removes the entry.\
"""

RL4J = """
## RL4J files

A flat file of RL4J's Q-learning fields is recognised by its keys, and runs as `algorithm=dqn`. It names no environment,
so give one after it, with any other key.

```
./run train examples/rl4j_cartpole.json env.name=gymnasium:CartPole-v1 stop.eval_return=195
```

| Field | If left out | Becomes |
|---|---|---|
| `seed` | `0` | `seed`, without its sign bit |
| `maxEpochStep` | `200` | `env.max_episode_steps`, which truncates and still bootstraps |
| `maxStep` | `150000` | `stop.env_steps` |
| `expRepMaxSize` | `150000` | `replay.capacity_items`, of single transitions that are drawn uniformly |
| `batchSize` | `32` | `learner.batch_items`, and the `replay.ratio` that gives one update for each step |
| `targetDqnUpdateFreq` | `100` | `learner.target_period_updates`, with hard copies |
| `updateStart` | `10` | `actor.epsilon_delay_steps`, and `replay.min_items` = `updateStart` + `batchSize`, \
at most the capacity |
| `rewardFactor` | `1` | `learner.reward_factor`. Reported returns stay raw. |
| `gamma` | `0.99` | `learner.discount` |
| `errorClamp` | `1` | `learner.huber_delta`. `"NaN"`, `"Infinity"` and values over 1e30 give the squared loss. \
0, with which nothing is learnt, is refused. |
| `minEpsilon` | `0.1` | `actor.epsilon_end` of a linear schedule from 1 |
| `epsilonNbStep` | `10000` | `actor.epsilon_steps` = `epsilonNbStep` × (1 - `minEpsilon`), for the same slope |
| `doubleDQN` | `false` | `learner.double_q` |

One actor steps one copy, targets take one step, and there is no dueling, rescaling, normalisation or gradient clipping.
RL4J's file holds no network, so it gets that of RL4J's CartPole example: three ReLU layers of 16 (`model.width=16`,
`model.encoder_layers=2` and the head's), a constant `learner.learning_rate=0.0005`, and L2 of 0.001. That L2 counts
against the batch's summed gradient, as in older versions of DL4J, so `learner.weight_decay` = 0.001 / `batchSize`.
Against the mean, as in newer ones, it outweighs the example's rewards of 0.01.

Unless you set it, `replay.ratio` is `learner.batch_items` × the rows of an item, both after overrides, and at most 1e6.
So `learner.return_steps=3` or `model.core=lstm` keeps one update for each step. `--resume` keeps the stored ratio.
"""

SCALAR_NAMES = {
    FieldDescriptor.CPPTYPE_BOOL: "`true`, `false`",
    FieldDescriptor.CPPTYPE_DOUBLE: "number",
    FieldDescriptor.CPPTYPE_INT32: "integer",
    FieldDescriptor.CPPTYPE_INT64: "integer",
    FieldDescriptor.CPPTYPE_STRING: "text",
}


def number(value: float) -> str:
    if abs(value) >= 1e6 and float(f"{value:g}") == value or 0 < abs(value) < 1e-4:
        return f"{value:g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return f"{value:.15g}"


def word(choice: EnumValueDescriptor) -> str:
    return choice.name.removeprefix(choice.type.values[0].name.removesuffix("UNSPECIFIED")).lower()


def is_section(field: FieldDescriptor) -> bool:
    return field.message_type is not None and not field.is_repeated and field.message_type.name != "Value"


def plain_default(field: FieldDescriptor) -> str:
    if not field.has_default_value:
        return ""
    if field.enum_type:
        return f"`{word(field.enum_type.values_by_number[field.default_value])}`"
    if isinstance(field.default_value, bool):
        return f"`{str(field.default_value).lower()}`"
    return f"`{field.default_value if isinstance(field.default_value, str) else number(field.default_value)}`"


class Schema:
    def __init__(self, files: descriptor_pb2.FileDescriptorSet) -> None:
        self.pool = descriptor_pool.DescriptorPool()
        for file in files.file:
            self.pool.Add(file)
        config = files.file[-1]
        text = {tuple(at.path): " ".join(at.leading_comments.split()) for at in config.source_code_info.location}
        self.comments = {}
        # A path alternates field numbers of descriptor.proto with indices.
        for i, message in enumerate(config.message_type):
            self.comments[message.name] = text[4, i]
            self.comments |= {f"{message.name}.{field.name}": text[4, i, 2, j] for j, field in enumerate(message.field)}
        for i, enum in enumerate(config.enum_type):
            self.comments |= {value.name: text[5, i, 2, j] for j, value in enumerate(enum.value)}

    def option(self, field: FieldDescriptor, name: str) -> Any:
        extension = self.pool.FindExtensionByName(f"reprise.v1.{name}")
        options_class = message_factory.GetMessageClass(extension.containing_type)
        options = options_class.FromString(field.GetOptions().SerializeToString())
        return options.Extensions[extension] if extension.is_repeated or options.HasExtension(extension) else None

    def default(self, field: FieldDescriptor) -> str:
        parts = [plain_default(field)]
        for option in self.option(field, "default_for"):
            algorithms, value = option.split(": ")
            if f"`{value}`" != parts[0]:
                parts.append(f"{algorithms.replace(' ', ', ')}: `{value}`")
        return "; ".join(parts)

    def readers(self, field: FieldDescriptor) -> str:
        only = (self.option(field, "only") or "").split()
        if not only:
            return ""
        algorithms = self.pool.FindEnumTypeByName("reprise.v1.Algorithm").values[1:]
        others = [word(algorithm) for algorithm in algorithms if word(algorithm) not in only]
        return f" *Not {', '.join(others)}.*" if len(others) < len(only) else f" *Only {', '.join(only)}.*"

    def values(self, field: FieldDescriptor) -> str:
        if field.message_type:
            return "mapping" if field.message_type.GetOptions().map_entry else "list" if field.is_repeated else "any"
        if field.enum_type:
            text = ", ".join(f"`{word(choice)}`" for choice in field.enum_type.values[1:])
        else:
            text = SCALAR_NAMES[field.cpp_type]
        least, most = self.option(field, "minimum"), self.option(field, "maximum")
        if least is not None and most is not None:
            text += f", {number(least)} to {number(most)}"
        elif least is not None:
            text += f" ≥ {number(least)}"
        elif most is not None:
            text += f" ≤ {number(most)}"
        return f"list of {text}" if field.is_repeated else text

    def meaning(self, field: FieldDescriptor, fixed: bool) -> str:
        parts = [self.comments[f"{field.containing_type.name}.{field.name}"]]
        for choice in field.enum_type.values if field.enum_type else []:
            if self.comments[choice.name]:
                parts.append(f"`{word(choice)}`: {self.comments[choice.name]}")
        if fixed or self.option(field, "fixed"):
            parts.append("*Fixed.*")
        return " ".join(parts).replace("|", "\\|").replace(" * ", " \\* ") + self.readers(field)

    def lines(self, section: Descriptor, prefix: str = "", note: str = "", fixed: bool = False) -> Iterator[str]:
        yield f"\n## `{prefix.rstrip('.')}`\n" if prefix else "\n## Top-level keys\n"
        if self.comments[section.name]:
            yield f"{self.comments[section.name]}{note}\n"
        yield "| Key | Default | Values | Meaning |\n|---|---|---|---|"
        for field in section.fields:
            if not is_section(field):
                cells = [f"`{prefix}{field.name}`", self.default(field), self.values(field), self.meaning(field, fixed)]
                yield f"| {' | '.join(cells)} |"
        for field in section.fields:
            path, all_fixed = f"{prefix}{field.name}.", fixed or bool(self.option(field, "fixed"))
            if is_section(field):
                yield from self.lines(field.message_type, path, self.readers(field), all_fixed)
            elif path == "model.encoders.":
                encoder = field.message_type.fields_by_name["value"].message_type
                yield from self.lines(encoder, f"{path}KEY.", f" {ENCODERS}", all_fixed)


def main() -> None:
    schema = Schema(descriptor_pb2.FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()))
    lines = [INTRODUCTION, *schema.lines(schema.pool.FindMessageTypeByName("reprise.v1.RunConfig")), RL4J]
    sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main()
