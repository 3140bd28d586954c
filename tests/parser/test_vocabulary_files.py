import pytest

import graphdef as gd
from graphdef.parser.models.assets import with_assets_read

LINE_NUMBER, WHOLE_LINE = -1, -2


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [  # As TensorFlow 2.22 fills them.
        (("int64", 0), ("int64", 1), {10: 1, 20: 2}),
        (("int32", 0), ("int32", 1), {15: 6, 25: 7}),
        (("int64", 0), ("int32", 1), {10: 6, 20: 7}),
        (("int64", 0), ("int64", LINE_NUMBER), {10: 5, 20: 6}),
        (("int64", LINE_NUMBER), ("float32", 1), {5: 1.0, 6: 2.0}),
        (("int32", 0), ("string", WHOLE_LINE), {15: b"10\t1", 25: b"20\t2"}),
    ],
)
def test_an_offset_moves_only_line_numbers_and_int32_columns(tmp_path, key, value, expected):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "words").write_text("10\t1\n20\t2\n")
    build = gd.Builder()
    table = build.op("HashTableV2", key_dtype=key[0], value_dtype=value[0])
    columns = {"key_index": key[1], "value_index": value[1], "offset": 5}
    build.op("InitializeTableFromTextFileV2", table, build.const(b"assets/words"), name="fill", **columns)
    build.op("LookupTableExportV2", table, Tkeys=key[0], Tvalues=value[0], name="all")
    graph = with_assets_read(build.graph([], ["all:0", "all:1"], ["fill"]), str(tmp_path))
    assert dict(zip(*(column.tolist() for column in gd.run(graph).values()), strict=True)) == expected
