"""The JSON in an exported file. docs/serving.md says what each field means."""

from typing import Literal, TypedDict

FORMAT_VERSION = 1


class Observation(TypedDict):
    name: str
    dtype: str
    shape: list[int]
    categories: list[int]


class Preprocessing(TypedDict):
    grey: bool
    resize: list[int]
    frame_skip: int


class Actions(TypedDict, total=False):
    selection: Literal["argmax", "mean"]
    choices: list[int]
    lows: list[float | None]
    highs: list[float | None]


class Agent(TypedDict):
    name: str
    network: int | None
    actions: Actions


class Layer(TypedDict, total=False):
    weight: str
    bias: str
    stride: int


class Recurrent(TypedDict):
    cell: Literal["lstm", "gru"]
    input: Layer
    recurrent: Layer


class Normalization(TypedDict):
    mean: str
    mean_remainder: str
    scale: str
    clip: float | None


class Input(TypedDict, total=False):
    source: Literal["observation", "previous_action", "agent"]
    key: str


class Encoder(TypedDict, total=False):
    kind: Literal["mlp", "pixels", "grid", "embedding", "lookback"]
    route: Literal["core", "around"]
    inputs: list[Input]
    axes: list[int]
    convolutions: list[Layer]
    normalization: Normalization
    stacked_frames: int
    padded: list[int]
    table: str
    recurrent: Recurrent
    dense: list[Layer]


class Network(TypedDict):
    name: str
    encoders: list[Encoder]
    core: Recurrent | None
    head: list[Layer]


class Description(TypedDict):
    format_version: int
    environment: str
    algorithm: str
    updates: int
    preprocessing: Preprocessing
    observations: list[Observation]
    agents: list[Agent]
    networks: list[Network]
