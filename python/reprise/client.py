"""The way in to a set of replay shards."""

import operator
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from reprise._bridge import Bridge
from reprise._keys import Keys, by_origin, to_keys, to_priorities
from reprise.columns import Nest
from reprise.errors import InvalidArgumentError, NotFoundError
from reprise.sampler import Sampler
from reprise.table import Table, columns_to_spec, from_spec, to_spec
from reprise.writer import Writer


@dataclass(frozen=True)
class Statistics:
    """Of one table on one shard, as replay.proto's TableStatistics describes them."""

    items: int
    bytes: int
    inserted_items: int
    inserted_rows: int
    sampled_items: int
    evicted_items: int
    spent_items: int
    deleted_items: int
    inserts_wanted: int
    inserts_blocked: bool
    writers: int
    open_streams: int


@dataclass(frozen=True)
class Snapshot:
    path: str  # On the shard's machine.
    bytes: int
    items: int


class Client:
    """Thread-safe, and can be pickled or inherited through a fork. Its writers and samplers cannot.

    `timeout` is how long a shard or its table may stay out of reach, at the start or later, before a call fails.
    """

    def __init__(self, addresses: str | Sequence[str], timeout: float = 30.0) -> None:
        self.addresses = (addresses,) if isinstance(addresses, str) else tuple(addresses)
        self.timeout = timeout
        if not self.addresses or len(set(self.addresses)) < len(self.addresses):
            raise InvalidArgumentError(f"expected one or more different addresses, received {addresses!r}")
        self._local = threading.local()

    def create_table(self, table: Table) -> None:
        """On every shard. If it exists with the same layout, it keeps its items and takes the other settings."""
        for shard in range(len(self.addresses)):
            self._call("create_table", shard, to_spec(replace(table, seed=table.seed + shard)))

    def tables(self) -> dict[str, Table]:
        """Those of the first shard."""
        return {each["table"]["name"]: from_spec(each["table"]) for each in self._call("list_tables", 0)["tables"]}

    def statistics(self, table: str) -> list[Statistics]:
        """One for each shard."""
        found = []
        for shard, address in enumerate(self.addresses):
            listed = {each["table"]["name"]: each["statistics"] for each in self._call("list_tables", shard)["tables"]}
            if table not in listed:
                raise NotFoundError(f"replay shard {address} has no table '{table}'; it has {list(listed)}")
            found.append(_from_json(Statistics, listed[table]))
        return found

    def writer(
        self,
        tables: str | Sequence[str],
        *,
        period: int | Mapping[str, int | None] | None = 1,
        columns: Nest | None = None,
        buffer_steps: int = 8192,
        first_shard: int | None = None,
    ) -> Writer:
        """A writer to one table, or to several over the same steps.

        An episode's first full window becomes an item, and then one every `period` steps. With None, items come only
        from Writer.add_item. `columns` is for a table that has none yet. Episodes go to the shards in turn.
        """
        names = [tables] if isinstance(tables, str) else list(tables)
        periods = dict(period) if isinstance(period, Mapping) else dict.fromkeys(names, period)
        if periods.keys() != set(names):
            raise InvalidArgumentError(f"expected a period for each of {names}, received {period}")
        with _closed_on_error(Bridge()) as bridge:
            opened = bridge.call(
                "open_writer",
                addresses=self.addresses,
                timeout=self.timeout,
                tables=[{"name": name, **columns_to_spec(columns, None)} for name in names],
                periods=[0 if (each := periods[name]) is None else _count("period", each) for name in names],
                buffer_steps=_count("buffer_steps", buffer_steps),
                first_shard=(bridge.child.process.pid if first_shard is None else first_shard) % len(self.addresses),
            )
            writer = Writer(bridge, opened.checked().fields)
            for table in writer.tables:
                if table.extras and periods[table.name] is not None:
                    raise InvalidArgumentError(f"table '{table.name}' has extras: pass period=None, and use add_item")
            return writer

    def sampler(
        self,
        table: str,
        batch_size: int,
        *,
        importance_exponent: float = 0.4,
        prefetch: int = 2,
        threads: int | None = None,
    ) -> Sampler:
        """Each batch comes from one shard, whichever is ready.

        It asks each shard for `prefetch` batches ahead, and `threads` unpack compressed columns: by default up to 4.
        """
        batch_size = _count("batch_size", batch_size)
        with _closed_on_error(Bridge()) as bridge:
            opened = bridge.call(
                "open_sampler",
                addresses=self.addresses,
                timeout=self.timeout,
                table=table,
                batch_items=batch_size,
                importance_exponent=importance_exponent,
                prefetch_batches=_count("prefetch", prefetch, least=0),
                threads=min(len(os.sched_getaffinity(0)), 4) if threads is None else _count("threads", threads),
            )
            return Sampler(bridge, opened.checked().fields, len(self.addresses), batch_size)

    def update_priorities(self, table: str, keys: Keys, priorities: ArrayLike) -> None:
        """Returns once they are set. In a training loop, Sampler.update_priorities is faster."""
        keys = to_keys(keys, len(self.addresses))
        values = to_priorities(priorities, len(keys))
        for shard, boot, chosen in by_origin(keys):
            update = {**_name_items(boot, keys[chosen]), "priorities": values[chosen].tolist()}
            self._call("update_priorities", shard, {"table": table, "update": update})

    def delete(self, table: str, keys: Keys) -> int:
        """Returns how many items went."""
        keys = to_keys(keys, len(self.addresses))
        return sum(
            self._call("delete_items", shard, {"table": table, **_name_items(boot, keys[chosen])})
            for shard, boot, chosen in by_origin(keys)
        )

    def clear(self, table: str) -> int:
        """Deletes every item and starts the limiter afresh. Returns how many items went."""
        request = {"table": table, "all": True}
        return sum(self._call("delete_items", shard, request) for shard in range(len(self.addresses)))

    def snapshot(self, timeout: float = 600.0) -> list[Snapshot]:
        """Has each shard in turn save its tables. Inserts and samples go on meanwhile."""
        shards = range(len(self.addresses))
        return [_from_json(Snapshot, self._call("snapshot", shard, timeout=timeout)) for shard in shards]

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self.addresses, self.timeout)

    def _call(self, name: str, shard: int, request: Any = None, timeout: float | None = None) -> Any:
        bridge, self._local.bridge = getattr(self._local, "bridge", None), None
        if bridge is None or not bridge.child.owned:
            bridge = Bridge()
        with _closed_on_error(bridge):  # After Ctrl-C it would still be busy.
            seconds = self.timeout if timeout is None else timeout
            reply = bridge.call(name, address=self.addresses[shard], request=request, timeout=seconds)
        self._local.bridge = bridge
        return reply.checked().fields.get("response")


@contextmanager
def _closed_on_error(bridge: Bridge) -> Iterator[Bridge]:
    try:
        yield bridge
    except BaseException:
        bridge.close()
        raise


def _count(name: str, value: int, least: int = 1) -> int:
    if not least <= operator.index(value) < 1 << 31:
        raise InvalidArgumentError(f"{name} must be {least} to {(1 << 31) - 1}, but is {value}")
    return operator.index(value)


def _name_items(boot: int, keys: Keys) -> dict[str, Any]:
    return {"boot": str(boot), "keys": list(map(str, keys["item"].tolist()))}


def _from_json(kind: Any, values: Mapping[str, Any]) -> Any:
    """Protobuf's JSON has 64-bit integers as text."""
    return kind(**{name: convert(values[name]) for name, convert in kind.__annotations__.items()})
