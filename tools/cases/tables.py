"""Lookup tables."""

import numpy as np
from cases._scripts import Script

WORDS = np.array([b"a", b"", b"b\0"], object)
IDS = np.int64([7, -3, 2**40])


def version_of(op):
    return "V2" if op.endswith("V2") or op.startswith("Anonymous") else ""


def call(script, op, version, *inputs, **attributes):
    return getattr(script, op + version)(*inputs, **attributes)


def static(op, keys, values, default, *, again=None, fill="InitializeTable"):
    script, version = Script(), version_of(op)
    table = getattr(script, op)(key_dtype=keys.dtype, value_dtype=values.dtype)
    if fill:
        call(script, fill, version, table, keys, values)
    if again:
        call(script, fill, version, table, *again)
    missing = np.array([b"?"], object) if keys.dtype == object else keys[:1] + 1
    found = call(script, "LookupTableFind", version, table, np.concatenate([keys[::-1], missing])[None], default)
    return script.case(op, found, call(script, "LookupTableSize", version, table))


def mutable(op, keys, values, default, *, imports=False):
    script, version = Script(), version_of(op)
    attributes = {"value_shape": values.shape[1:]} if "OfTensors" in op or "Dense" in op else {}
    reserved = [np.full(keys.shape[1:], mark, keys.dtype) for mark in (-1, -2)]
    if "Dense" in op:
        attributes["initial_num_buckets"] = 8
    inputs = reserved if "Dense" in op else []
    table = getattr(script, op)(*inputs, key_dtype=keys.dtype, value_dtype=values.dtype, **attributes)
    call(script, "LookupTableInsert", version, table, keys[:2], values[1:])
    call(script, "LookupTableImport" if imports else "LookupTableInsert", version, table, keys[1:2], values[:1])
    if version and not imports:
        script.LookupTableRemoveV2(table, keys[::2])
    outputs = [call(script, "LookupTableFind", version, table, keys, default)]
    outputs.append(call(script, "LookupTableSize", version, table))
    if imports:  # With one entry, the order is not TensorFlow's to choose.
        outputs += call(script, "LookupTableExport", version, table, Tkeys=keys.dtype, Tvalues=values.dtype)
    return script.case(op, *outputs)


def cases():
    floats, vectors = np.float32([0.1, -0.0, np.nan]), np.float32([[1, 2], [3, 4], [5, 6]])
    for op in ("HashTable", "HashTableV2", "AnonymousHashTable"):
        yield static(op, WORDS, IDS, np.int64(-1))
        yield static(op, IDS, WORDS, np.array(b"none", object), fill="LookupTableImport")
        yield static(op, IDS, floats, np.float32(9))
    for again in [(WORDS, IDS), (WORDS, IDS + 1), (WORDS[:2], IDS[:2])]:
        yield static("HashTableV2", WORDS, IDS, np.int64(-1), again=again)
    yield static("HashTableV2", WORDS, IDS, np.int64(-1), fill=None)
    yield static("HashTableV2", WORDS, IDS, np.int64(-1), fill="LookupTableInsert")
    yield static("HashTableV2", WORDS[[0, 0]], IDS[[0, 0]], np.int64(-1))
    yield static("HashTableV2", WORDS[[0, 0]], IDS[:2], np.int64(-1))
    yield static("HashTableV2", WORDS, IDS[:2], np.int64(-1))
    yield static("HashTableV2", WORDS, IDS, np.int32(-1))
    yield static("HashTableV2", WORDS, IDS, np.int64([[1, 2, 3, 4]]))
    yield static("HashTableV2", WORDS, IDS, np.int64([1]))
    for form in ("{}", "{}V2", "Anonymous{}"):
        for imports in (False, True):
            yield mutable(form.format("MutableHashTable"), WORDS, IDS, np.int64(0), imports=imports)
            yield mutable(form.format("MutableHashTableOfTensors"), IDS, vectors, vectors[0] * 0, imports=imports)
    for op in ("MutableDenseHashTableV2", "AnonymousMutableDenseHashTable"):  # TensorFlow can no longer run V1.
        yield mutable(op, IDS, floats, np.float32(5))
    yield mutable("MutableHashTableV2", IDS, floats, np.float32([4, 5, 6]))
    yield mutable("MutableHashTableOfTensorsV2", IDS, vectors, -vectors)
    yield mutable("MutableHashTableOfTensorsV2", IDS, vectors, np.float32(0))
    yield mutable("MutableDenseHashTableV2", np.int64([[1, 2], [2, 1], [-1, 0]]), vectors, vectors[0] * 0)
    yield mutable("MutableDenseHashTableV2", np.int64([1, 2, -1]), floats, np.float32(5))
    for op, handle in [("InitializeTableFromTextFile", "HashTable"), ("InitializeTableFromTextFileV2", "HashTableV2")]:
        script = Script()
        table = getattr(script, handle)(key_dtype="string", value_dtype="int64")
        getattr(script, op)(table, b"no such file", key_index=-2, value_index=-1)
        yield script.case(op, script.Identity(0))
