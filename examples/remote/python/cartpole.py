"""CartPole as a remote client. It needs grpcio, and the modules that protoc makes of environment.proto."""

import math
import os
import queue
import random
import struct

import grpc

from reprise.v1 import environment_pb2, tensor_pb2

COPIES = 32


class CartPole:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.state = [0.0] * 4

    def reset(self) -> None:
        self.state = [self.random.uniform(-0.05, 0.05) for _ in range(4)]

    def step(self, action: int) -> None:
        x, speed, angle, spin = self.state
        sine, cosine = math.sin(angle), math.cos(angle)
        push = ((10 if action == 1 else -10) + 0.05 * spin * spin * sine) / 1.1
        turn = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine * cosine / 1.1))
        acceleration = push - 0.05 * turn * cosine / 1.1
        self.state = [x + 0.02 * speed, speed + 0.02 * acceleration, angle + 0.02 * spin, spin + 0.02 * turn]

    def has_fallen(self) -> bool:
        return abs(self.state[0]) > 2.4 or abs(self.state[2]) > math.radians(12)


def obey(response: environment_pb2.PlayResponse, copies: list[CartPole]) -> environment_pb2.Steps:
    actions = struct.unpack(f"<{COPIES}i", response.actions)
    for copy, command, action in zip(copies, response.commands, actions, strict=True):
        if command == environment_pb2.COMMAND_RESET:
            copy.reset()
        else:
            copy.step(action)
    return environment_pb2.Steps(
        observations=[b"".join(struct.pack("<4f", *copy.state) for copy in copies)],
        rewards=struct.pack("<f", 1) * COPIES,  # It counts as 0 after a reset.
        standings=bytes(
            tensor_pb2.STANDING_TERMINATED if copy.has_fallen() else tensor_pb2.STANDING_RUNNING for copy in copies
        ),
    )


def main() -> None:
    state = tensor_pb2.TensorSpec(name="observation", data_type=tensor_pb2.DATA_TYPE_FLOAT32, shape=[4])
    spec = tensor_pb2.EnvironmentSpec(observations=[{"tensor": state}], action_count=2, agent_count=1)
    requests: queue.SimpleQueue[environment_pb2.PlayRequest] = queue.SimpleQueue()
    requests.put(environment_pb2.PlayRequest(join={"spec": spec, "copies": COPIES}))
    with grpc.insecure_channel(os.environ["REPRISE_ADDRESS"]) as channel:
        play = channel.stream_stream(
            "/reprise.v1.EnvironmentService/Play",
            environment_pb2.PlayRequest.SerializeToString,
            environment_pb2.PlayResponse.FromString,
        )
        copies: list[CartPole] = []
        for response in play(iter(requests.get, None), wait_for_ready=True):
            copies = copies or [CartPole(seed) for seed in response.seeds]
            requests.put(environment_pb2.PlayRequest(steps=obey(response, copies)))


if __name__ == "__main__":
    main()
