"""A scripted client of the environment service."""

import queue
import re
import struct
import threading

import grpc

from reprise.v1 import environment_pb2, tensor_pb2

ENDS = {False: tensor_pb2.STANDING_RUNNING, True: tensor_pb2.STANDING_TERMINATED}


def read_address(process):
    for line in process.stderr:
        if found := re.search(r"Waiting for environments on (\S+)", line):
            return found[1]
    raise AssertionError("it never listened")


def join(copies=4, **changes):
    tensor = {"name": "x", "data_type": tensor_pb2.DATA_TYPE_FLOAT32}
    spec = {"observations": [{"tensor": tensor}], "action_count": 2, "agent_count": 1, **changes}
    return environment_pb2.PlayRequest(join={"spec": spec, "copies": copies})


class Client:
    """Every episode lasts `length` steps, and each step pays `reward`."""

    def __init__(self, address, first=None, length=5, reward=1.0):
        self.length, self.reward = length, reward
        self.requests = queue.SimpleQueue()
        self.channel = grpc.insecure_channel(address)
        play = self.channel.stream_stream(
            "/reprise.v1.EnvironmentService/Play", response_deserializer=environment_pb2.PlayResponse.FromString
        )
        self.responses = play(iter(self.requests.get, None), timeout=200)
        self.send(first or join())
        self.ages = {}

    def send(self, request):
        self.requests.put(request if isinstance(request, bytes) else request.SerializeToString())

    def answer(self, response):
        for copy, command in enumerate(response.commands):
            self.ages[copy] = 0 if command == environment_pb2.COMMAND_RESET else self.ages[copy] + 1
        steps = {
            "observations": [b"".join(struct.pack("<f", age) for age in self.ages.values())],
            "rewards": struct.pack("<f", self.reward) * len(self.ages),
            "standings": bytes(ENDS[age == self.length] for age in self.ages.values()),
        }
        self.send(environment_pb2.PlayRequest(steps=steps))

    def play(self, steps=10**9, pause=0):
        for _, response in zip(range(steps), self.responses, strict=False):
            threading.Event().wait(pause)
            self.answer(response)
        return self

    def play_in_background(self, **options):
        threading.Thread(target=self.play, kwargs=options, daemon=True).start()
        return self

    def outcome(self):
        return self.responses.code(), self.responses.details()
