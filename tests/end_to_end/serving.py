"""A client of `reprise serve`, written from environment.proto."""

import json
import queue
from pathlib import Path

import grpc
import numpy as np
from google.protobuf import json_format
from reprise.v1.environment_pb2 import Join, PlayRequest, PlayResponse, Steps
from reprise.v1.tensor_pb2 import EnvironmentSpec
from safetensors import safe_open

STORED_RUN = Path(__file__).with_name("stored_runs") / "format-1"


def trained_spec(run):
    with safe_open(run / "checkpoints" / "latest.safetensors", "np") as file:
        return json_format.ParseDict(json.loads(file.metadata()["checkpoint"])["spec"], EnvironmentSpec())


class Server:
    def __init__(self, workspace, *arguments):
        self.process = workspace.start("serve", *arguments)
        self.banner = ""
        while not (line := self.process.stdout.readline()).startswith("Listening on "):
            assert line, self.process.stderr.read()
            self.banner += line
        self.address = line.split()[-1]
        self.channel = grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0)])

    def join(self, spec, copies=1):
        client = Client(self)
        client.seeds = client.send(join=Join(spec=spec, copies=copies)).seeds
        return client


class Client:
    def __init__(self, server):
        self.requests = queue.SimpleQueue()
        play = server.channel.stream_stream(
            "/reprise.v1.EnvironmentService/Play", PlayRequest.SerializeToString, PlayResponse.FromString
        )
        self.call = play(iter(self.requests.get, None), timeout=240)

    def send(self, **request):
        self.requests.put(PlayRequest(**request))
        try:
            self.response = next(self.call)
        except grpc.RpcError:
            self.requests.put(None)
            raise
        return self.response

    def step(self, *observations, **arrays):
        """The words of the actions."""
        fields = {name: np.asarray(array, np.uint8).tobytes() for name, array in arrays.items()}
        response = self.send(steps=Steps(observations=[array.tobytes() for array in observations], **fields))
        return np.frombuffer(response.actions, np.int32)

    def leave(self):
        self.requests.put(None)
        assert list(self.call) == []
