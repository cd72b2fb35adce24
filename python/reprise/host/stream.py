"""The Play stream, driven from the calling thread.

grpcio's public streams hand every message through two helper threads, which costs more than stepping 16 CartPoles.
So this uses the layer beneath them, where a send and the receive that answers it are one operation.
"""

from typing import Any

from grpc._cython import cygrpc  # type: ignore[attr-defined]

_METHOD = b"/reprise.v1.EnvironmentService/Play"
_OPTIONS = (
    (b"grpc.minimal_stack", 1),
    (b"grpc.http2.bdp_probe", 0),
    (b"grpc.enable_retries", 0),
    (b"grpc.enable_http_proxy", 0),
    (b"grpc.default_authority", b"localhost"),
)
_ENDED = object()


class Stream:
    """Connects at the first exchange, so that an environment that forks while it is made inherits no socket."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._call: Any = None

    def exchange(self, request: bytes) -> bytes | None:
        """The actor's answer, or None if the stream has ended. The actor reports why."""
        call = self._call or self._connect()
        receive = cygrpc.ReceiveMessageOperation(0)
        if not call.operate((cygrpc.SendMessageOperation(request, 0), receive), None):
            return None
        if call.next_event().tag is _ENDED:
            return None
        response: bytes | None = receive.message()
        return response

    def _connect(self) -> Any:
        self._channel = cygrpc.Channel(self._address.encode(), _OPTIONS, None)
        whole_call = (
            cygrpc.SendInitialMetadataOperation(None, 0),
            cygrpc.ReceiveInitialMetadataOperation(0),
            cygrpc.ReceiveStatusOnClientOperation(0),
        )
        self._call = self._channel.segregated_call(0, _METHOD, None, None, None, None, ((whole_call, _ENDED),))
        return self._call
