"""Refuse a log with too many items while it is being counted, before it exhausts anyone's memory."""

from dataclasses import dataclass, replace

import numpy as np

from rankspark.blocks.census import Census
from rankspark.blocks.layout import positions_of
from rankspark.blocks.numbering import hashes_of
from rankspark.errors import InputError
from rankspark.limits import MAX_ITEMS

TOO_MANY_ITEMS = "The log has too many items"
"""How a refusal starts, so that it can be found again in a task's failure."""
_LOCAL_BYTES_PER_ITEM = 500
"""The least that the driver, the JVM and the workers need together."""
_DRIVER_BYTES_PER_ITEM = 200
_MOST_ID_BYTES = 2**31 - 1
"""What Arrow allows a column of text."""


@dataclass
class BoundedCensus(Census):
    memory: int = 0
    """The bytes that the driver's machine has."""
    is_local: bool = False
    shares: int = 0
    """Its parts are so many sets of keys, which a hash decides. Tasks can then sum them side by side."""

    def parts(self) -> list[tuple[int, Census]]:
        if not self.shares or not self.result().tables:
            return super().parts()
        shares = hashes_of(self.items["key"].combine_chunks()) % np.uint64(self.shares)
        pieces = (
            (share, part)
            for share, rows in positions_of(shares, self.shares, len(shares))
            for _, part in Census(tables=[self.items.take(rows)]).parts()
        )
        return [(0, replace(self, tables=[])), *pieces]

    def _merge_tables(self) -> None:
        super()._merge_tables()
        needed = _LOCAL_BYTES_PER_ITEM if self.is_local else _DRIVER_BYTES_PER_ITEM
        keys = self.items["key"]
        if len(keys) > MAX_ITEMS:
            raise InputError(f"{TOO_MANY_ITEMS}: the limit is {MAX_ITEMS:,}. Split it with --where.")
        if len(keys) * needed > self.memory:
            raise InputError(
                f"{TOO_MANY_ITEMS} for {self.memory / 2**30:.1f} GB of memory: {len(keys):,} or more, which "
                f"need at least {len(keys) * needed / 2**30:.1f} GB. Use a larger machine, or split it with "
                "--where."
            )
        if "group" not in self.items.column_names and keys.nbytes - 8 * len(keys) > _MOST_ID_BYTES:
            raise InputError(f"{TOO_MANY_ITEMS}: their ids exceed 2 GB in all. Use shorter ids, or integers.")
