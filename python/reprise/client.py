"""The way in to a set of replay shards."""

import math
import operator
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from reprise._bridge import Bridge
from reprise._keys import Keys, by_origin, to_keys, to_priorities
from reprise.columns import Nest
from reprise.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError
from reprise.sampler import Sampler
from reprise.table import Table, block_items, columns_to_spec, from_spec, to_spec
from reprise.writer import Writer

_RETRY_SECONDS = 0.05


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

    `timeout` is how long a shard may stay out of reach, at the start or later, before a call fails. A table that a
    shard does not have is refused at once, or with `wait_for_tables` is waited for as long.
    """

    def __init__(self, addresses: str | Sequence[str], timeout: float = 30.0, wait_for_tables: bool = False) -> None:
        self.addresses = (addresses,) if isinstance(addresses, str) else tuple(addresses)
        self.timeout = _seconds(timeout)
        self.wait_for_tables = wait_for_tables
        self._found: set[str] = set()
        if not self.addresses or len(set(self.addresses)) < len(self.addresses):
            raise InvalidArgumentError(f"expected one or more different addresses, received {addresses!r}")
        self._local = threading.local()

    def create_table(self, table: Table) -> None:
        """On every shard. If it exists with the same layout, it keeps its items and takes the other settings."""
        shards = range(len(self.addresses))
        listed = [self._list(shard).get(table.name) for shard in shards]
        existing = {shard: each["table"] for shard, each in enumerate(listed) if each and each["table"]["row_columns"]}
        specs = [to_spec(table, next(iter(existing.values()), None), shard) for shard in shards]
        for shard, spec in existing.items():  # No shard may change if another refuses.
            self._call("check_layout", shard, {"existing": spec, "table": specs[shard]})
        for shard in shards:
            self._call("create_table", shard, specs[shard])

    def tables(self) -> dict[str, Table]:
        """Those of the first shard."""
        return {name: from_spec(each["table"]) for name, each in self._list(0).items()}

    def statistics(self, table: str) -> list[Statistics]:
        """One for each shard."""
        return [_from_json(Statistics, each["statistics"]) for each in self._find(table)]

    def writer(
        self,
        tables: str | Sequence[str],
        *,
        period: int | Mapping[str, int | None] | None = 1,
        columns: Nest | None = None,
        window: int | None = None,
        buffer_steps: int = 8192,
        first_shard: int | None = None,
    ) -> Writer:
        """A writer to one table, or to several over the same steps.

        An episode's first full window becomes an item, and then one every `period` steps. With None, items come only
        from Writer.add_item. `columns` and `window` go to a table that has none yet, and must match one that has.
        Episodes go to the shards in turn.
        """
        names = [tables] if isinstance(tables, str) else list(tables)
        periods = dict(period) if isinstance(period, Mapping) else dict.fromkeys(names, period)
        if not names:
            raise InvalidArgumentError("a writer needs a table")
        if periods.keys() != set(names):
            raise InvalidArgumentError(f"expected a period for each of {names}, received {period}")
        with _closed_on_error(Bridge()) as bridge:
            specs = [each["table"] for name in names for each in self._find(name, bridge)]
            complete = {spec["name"]: spec for spec in specs if spec["row_columns"]}
            wanted = [
                {
                    "name": name,
                    "window_rows": 0 if window is None else _count("window", window),
                    **columns_to_spec(columns, None, next(iter(complete.values()), None)),
                    "item_columns": complete[name]["item_columns"] if name in complete else [],
                }
                for name in names
            ]
            for spec in specs:
                if window is not None and spec["window_rows"] not in (0, window):
                    raise FailedPreconditionError(
                        f"table '{spec['name']}' has a window of {spec['window_rows']}, not {window}"
                    )
            opened = bridge.call(
                "open_writer",
                addresses=self.addresses,
                timeout=self.timeout,
                tables=wanted,
                block_items=min(map(block_items, specs)),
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
            self._expect(table, bridge)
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
        self._expect(table)
        for shard, boot, chosen in by_origin(keys):
            update = {**_name_items(boot, keys[chosen]), "priorities": values[chosen].tolist()}
            self._call("update_priorities", shard, {"table": table, "update": update})

    def delete(self, table: str, keys: Keys) -> int:
        """Returns how many items went."""
        keys = to_keys(keys, len(self.addresses))
        self._expect(table)
        return sum(
            self._call("delete_items", shard, {"table": table, **_name_items(boot, keys[chosen])})
            for shard, boot, chosen in by_origin(keys)
        )

    def clear(self, table: str) -> int:
        """Deletes every item and starts the limiter afresh. Returns how many items went."""
        self._expect(table)
        request = {"table": table, "all": True}
        return sum(self._call("delete_items", shard, request) for shard in range(len(self.addresses)))

    def snapshot(self, timeout: float = 600.0) -> list[Snapshot]:
        """Has each shard in turn save its tables. Inserts and samples go on meanwhile."""
        shards = range(len(self.addresses))
        return [_from_json(Snapshot, self._call("snapshot", shard, timeout=_seconds(timeout))) for shard in shards]

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self.addresses, self.timeout, self.wait_for_tables)

    def _list(self, shard: int, bridge: Bridge | None = None) -> dict[str, Any]:
        """Each table's spec and statistics, by name."""
        if bridge is None:
            response = self._call("list_tables", shard)
        else:
            reply = bridge.call("list_tables", address=self.addresses[shard], timeout=self.timeout)
            response = reply.checked().fields["response"]
        return {each["table"]["name"]: each for each in response["tables"]}

    def _find(self, table: str, bridge: Bridge | None = None) -> list[Any]:
        """Its spec and statistics on each shard."""
        deadline = time.monotonic() + (self.timeout if self.wait_for_tables else 0)
        found = []
        for shard, address in enumerate(self.addresses):
            while table not in (listed := self._list(shard, bridge)):
                if time.monotonic() >= deadline:
                    raise NotFoundError(f"replay shard {address} has no table '{table}'; it has {list(listed)}")
                time.sleep(_RETRY_SECONDS)
            found.append(listed[table])
        self._found.add(table)
        return found

    def _expect(self, table: str, bridge: Bridge | None = None) -> None:
        """The C++ client would wait for a wrong name. It should wait for a table that was there, as after a restart."""
        if table not in self._found:
            self._find(table, bridge)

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


def _seconds(timeout: Any) -> float:
    if not isinstance(timeout, Real) or not 0 <= float(timeout) < math.inf:
        raise InvalidArgumentError(f"timeout must be a finite number of seconds, but is {timeout!r}")
    return float(timeout)


def _name_items(boot: int, keys: Keys) -> dict[str, Any]:
    return {"boot": str(boot), "keys": list(map(str, keys["item"].tolist()))}


def _from_json(kind: Any, values: Mapping[str, Any]) -> Any:
    """Protobuf's JSON has 64-bit integers as text."""
    return kind(**{name: convert(values[name]) for name, convert in kind.__annotations__.items()})
