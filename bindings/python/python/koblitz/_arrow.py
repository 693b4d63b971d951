"""Checks an Arrow stream's columns, and hands them to the engine."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import types

from ._native import Error

# For each column of an index: whether it is a list, and whether its values are binary.
COLUMNS = {
    "txid": (False, True),
    "height": (False, False),
    "tweak_key": (False, True),
    "outputs": (True, False),
    "output_keys": (True, True),
    "output_indexes": (True, False),
    "output_values": (True, False),
}
REQUIRED = ("txid", "tweak_key", "outputs")


def chunks(source: Any) -> Iterator[tuple[int, list[tuple[str, Any]]]]:
    """The number of rows and the columns of each record batch."""
    reader = source
    if not isinstance(source, pa.RecordBatchReader):
        reader = pa.RecordBatchReader.from_stream(source)
    schema = reader.schema
    columns = [(name, *found) for name in COLUMNS if (found := find(schema, name))]
    for batch in reader:
        if not batch.schema.equals(schema):
            raise Error("Arrow data: a batch has other columns than its stream")
        yield batch.num_rows, [(name, cast(batch[at], to)) for name, at, to in columns]


def find(schema: Any, name: str) -> tuple[int, Any] | None:
    """A column's place, and the type in which to read it."""
    places = [at for at, given in enumerate(schema.names) if given.lower() == name]
    if not places and name in REQUIRED:
        raise Error(
            f"Arrow data: it has no column `{name}`. It needs the columns of an index; "
            "pass a CSV table by its path"
        )
    if len(places) > 1:
        raise Error(f"Arrow data: it has two columns `{name}`")
    if not places:
        return None
    given = schema.field(places[0]).type
    if types.is_null(given) and name not in REQUIRED:
        return None
    is_list, is_binary = COLUMNS[name]
    to = readable(given, is_list, is_binary)
    # A narrower integer cannot hold a prefix.
    if to is None or (name == "outputs" and given.value_type not in (pa.int64(), pa.uint64())):
        item = "binary" if is_binary else "int64"
        expected = f"list<{item}>" if is_list else item
        raise Error(f"Arrow data: column `{name}` has the type {given}; expected {expected}")
    return places[0], to


def readable(given: Any, is_list: bool, is_binary: bool) -> Any:
    """`given` if the engine reads it in place, else a type to cast it to, or None if it is wrong."""
    if is_list:
        if not isinstance(given, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return None
        item = readable(given.value_type, False, is_binary)
        if item == given.value_type and not types.is_fixed_size_list(given):
            return given
        return None if item is None else pa.large_list(item)
    if types.is_dictionary(given):
        return readable(given.value_type, False, is_binary)
    if is_binary:
        if types.is_binary_view(given):
            return pa.large_binary()
        known = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary)
        return given if any(is_known(given) for is_known in known) else None
    if given in (pa.int32(), pa.int64(), pa.uint64()):
        return given
    return pa.int64() if types.is_integer(given) else None


def cast(array: Any, to: Any) -> Any:
    return array if array.type == to else array.cast(to)
