"""Writes the files in this folder with pyarrow. ../samples.rs has the values that they must give."""

from decimal import Decimal as D
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

LONG = "a string that is too long for a view"
INT = pa.int32()


def column(type, first, last):
    return pa.array([first, None, last], type)


def with_hidden_null(values, type):
    """The middle value stays in the buffers, under a NULL."""
    return pa.Array.from_buffers(type, 3, [pa.py_buffer(b"\x05"), *values.buffers()[1:]])


both = {
    "bool": column(pa.bool_(), True, False),
    "i8": column(pa.int8(), -128, 127),
    "u16": column(pa.uint16(), 0, 65535),
    "u32": column(pa.uint32(), 1, 2**32 - 1),
    "i64": column(pa.int64(), -(2**63), 2**63 - 1),
    "u64": column(pa.uint64(), 1, 2**64 - 1),
    "half": column(pa.float32(), -1.5, 65504).cast(pa.float16()),
    "double": column(pa.float64(), 0.1, float("nan")),
    "decimal": column(pa.decimal128(9, 2), D("-7.05"), D("9999999.99")),
    "wide": column(pa.decimal256(50, 2), D("-0.05"), D("1" + "0" * 45)),
    "text": column(pa.large_string(), "é", LONG),
    "fixed": column(pa.binary(2), b"ab", b"\x00\xff"),
    "coded": column(pa.string(), "x", "x").dictionary_encode(),
    "date": column(pa.date32(), -1, 19782),
    "time": column(pa.time32("ms"), 1, 86_399_000),
    "zoned": column(pa.timestamp("ms", "Europe/Oslo"), -1, 1_709_208_000_000),
    "nanos": column(pa.timestamp("ns"), -1, 1),
    "uuid": column(pa.uuid(), UUID(int=1).bytes, UUID(int=2**128 - 1).bytes),
    "json": column(pa.json_(), "[1]", "{}"),
    "nothing": pa.nulls(3),
    "list": column(pa.large_list(pa.list_(INT)), [[1, None], None, []], []),
    "struct": column(pa.struct({"a": INT, "b": pa.list_(pa.string())}), {"a": 1, "b": ["x"]}, {}),
    "map": column(pa.map_(pa.string(), INT), [("k", 1), ("l", None)], []),
}
arrow_only = {
    "view": column(pa.string_view(), "short", LONG),
    "list_view": pa.ListViewArray.from_arrays([1, 0, 0], [2, 0, 2], pa.array([1, 2, 3], INT), mask=pa.array([False, True, False])),
    "fixed_list": column(pa.list_(INT, 2), [1, 2], [None, 4]),
    "runs": pa.RunEndEncodedArray.from_arrays(pa.array([2, 3], pa.int16()), ["r", None]),
    "date64": column(pa.date64(), -86_400_000, 0),
    "duration": column(pa.duration("s"), 90, -1),
    "interval": column(pa.month_day_nano_interval(), (14, 0, 0), (0, 3, 1000)),
    "decimal32": column(pa.decimal32(4, 1), D("-1.5"), D("999.9")),
    "coded_list": pa.ListArray.from_arrays([0, 2, 2, 3], pa.array([7, None, 7]).dictionary_encode(null_encoding="encode")),
    "hidden_time": with_hidden_null(pa.array([0, -1, 1_000_000]), pa.time64("us")),
    "hidden_text": with_hidden_null(pa.array([b"a", b"\xff", b"b"]), pa.string()),
}

table = pa.table(both | arrow_only)
for name, new, codec, rows in [
    ("plain.arrows", pa.ipc.new_stream, None, 3),
    ("zstd.arrows", pa.ipc.new_stream, "zstd", 3),
    ("lz4.arrow", pa.ipc.new_file, "lz4", 2),
]:
    with new(name, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, rows)

words = pa.schema({"word": pa.dictionary(pa.int8(), pa.string())})
with pa.ipc.new_stream("dictionaries.arrows", words, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)) as writer:
    for indices, entries in [([0, 1], "ab"), ([2, 0], "abc"), ([0, None], "z")]:
        writer.write_batch(pa.record_batch([pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), list(entries))], words))

table = pa.table(both)
pq.write_table(table, "brotli.parquet", compression="brotli", store_schema=False)
encodings = dict.fromkeys(["i8", "u32", "i64", "u64", "nanos"], "DELTA_BINARY_PACKED")
encodings |= dict.fromkeys(["half", "double", "decimal", "date"], "BYTE_STREAM_SPLIT")
encodings |= {"text": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "json": "DELTA_LENGTH_BYTE_ARRAY"}
pq.write_table(table, "encodings.parquet", compression="none", store_schema=False, use_dictionary=False,
               column_encoding=encodings, data_page_version="2.0")
pq.write_table(table.select(["zoned", "nanos"]), "int96.parquet", store_schema=False, use_deprecated_int96_timestamps=True)
