"""Sizes past which a job is refused before it can exhaust an executor."""

MAX_OBSERVATION_ITEMS = 100_000
MAX_OBSERVATION_PAIRS = 1_000_000
MAX_ITEMS = 100_000_000
MAX_JOINED_ARRAYS_BYTES = 100_000_000
