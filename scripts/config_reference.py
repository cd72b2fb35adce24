"""Prints docs/configuration.md, given config.proto as a descriptor set with imports and source information."""

import sys
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import Descriptor, EnumValueDescriptor, FieldDescriptor

INTRODUCTION = """\
<!-- Generated from proto/reprise/v1/config.proto and scripts/config_reference.py by `./run format`. -->

# Configuration

A run takes its settings from a YAML file, and then from `key=value` arguments, of which the last wins. Only `env.name`
is required. The run directory's `config.yaml` holds every key with the value that was used.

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
| Keys | Nested or dotted, in any letter case. Names inside `args` are kept exactly, and are always text. |
| Values | YAML, also after `=`. `1e6` and `100_000` are whole numbers. `null` unsets a key that has no default. |
| Inside `args` | A value keeps its type: `3`, `3.0`, `true` (or `yes`, `on`), `null`, a list, a mapping or text. \
Quotes make it text, as in `env.args.level='"3"'`. |
| Lists and mappings | `env.args={a: 1}` replaces all arguments, and `env.args.a=1` only that one. \
A list is replaced whole. |
| `--resume` | Refuses a new value for a key that is marked *fixed* below. |
| Refused | Unknown and duplicate keys, NaN, YAML tags, and a changed key that would have no effect. |
| Limits | 256 KiB, also with aliases expanded, and 20 levels of nesting. |\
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


def default(field: FieldDescriptor) -> str:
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

    def option(self, field: FieldDescriptor, name: str) -> float | None:
        extension = self.pool.FindExtensionByName(f"reprise.v1.{name}")
        options_class = message_factory.GetMessageClass(extension.containing_type)
        options = options_class.FromString(field.GetOptions().SerializeToString())
        return options.Extensions[extension] if options.HasExtension(extension) else None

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
        return " ".join(parts).replace("|", "\\|").replace(" * ", " \\* ")

    def lines(self, section: Descriptor, prefix: str = "", fixed: bool = False) -> Iterator[str]:
        yield f"\n## `{prefix.rstrip('.')}`\n" if prefix else "\n## Top-level keys\n"
        if self.comments[section.name]:
            yield f"{self.comments[section.name]}\n"
        yield "| Key | Default | Values | Meaning |\n|---|---|---|---|"
        for field in section.fields:
            if not is_section(field):
                cells = [f"`{prefix}{field.name}`", default(field), self.values(field), self.meaning(field, fixed)]
                yield f"| {' | '.join(cells)} |"
        for field in filter(is_section, section.fields):
            yield from self.lines(
                field.message_type, f"{prefix}{field.name}.", fixed or bool(self.option(field, "fixed"))
            )


def main() -> None:
    schema = Schema(descriptor_pb2.FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()))
    lines = [INTRODUCTION, *schema.lines(schema.pool.FindMessageTypeByName("reprise.v1.RunConfig")), ""]
    sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main()
