"""Record TensorFlow's answers to the cases in tools/cases/FAMILY.py, and list those on which we disagree.

Usage: python tools/record_cases.py FAMILY...      (needs: pip install tensorflow-cpu)
"""

import gzip
import importlib
import json
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from recording import ask_tensorflow, tolerance

import graphdef as gd

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.corpus import CORPUS, assert_gives_answer, encode_tensor

# TensorFlow lacks a CPU kernel for the case, so its error says nothing about the op.
NO_VERDICT = ("No OpKernel was registered", "No registered '", "UnimplementedError")


def to_record(name, case, answer):
    record = {"name": name, "graph": gd.dumps(case.graph), "fetches": list(case.graph.outputs.values())}
    record["feeds"] = {feed: encode_tensor(value) for feed, value in case.feeds.items()}
    if case.graph.init:
        record["init"] = list(case.graph.init)
    if isinstance(answer, str):
        return {**record, "expect": "error", "tf_error": answer.partition(":")[0]}
    rtol, atol = tolerance(case.graph, answer)
    return {**record, "expect": list(map(encode_tensor, answer)), "rtol": rtol, "atol": atol}


def summary(case):
    node = case.graph.node_list[-1]
    feeds = ", ".join(f"{value.dtype}{list(value.shape)}" for value in case.feeds.values())
    return f"({feeds}) {dict(node.attrs)}"[:300]


def cases_of(family):
    return list(importlib.import_module(f"cases.{family}").cases())


def record_family(family):
    with ProcessPoolExecutor(1) as apart:  # Tracing starts TensorFlow's threads, which a later fork would lack.
        cases = apart.submit(cases_of, family).result()
    answers = ask_tensorflow([(case.graph, case.feeds) for case in cases])
    counts, records, disagreements = Counter(), [], 0
    for case, answer in zip(cases, answers, strict=True):
        name = f"{case.group}/{family}_{counts[case.group]:03}"
        counts[case.group] += 1
        if answer is None or (isinstance(answer, str) and any(sign in answer for sign in NO_VERDICT)):
            print(f"left out {name}: {(answer or 'TensorFlow crashed')[:120]}")
            continue
        records.append(to_record(name, case, answer))
        try:
            assert_gives_answer(records[-1])
        except Exception as error:
            disagreements += 1
            print(f"DIFFERS {error!s:.400}\n    {summary(case)}", f"\n    {answer}" if isinstance(answer, str) else "")
    lines = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    (CORPUS / "recorded" / f"{family}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), mtime=0))
    errors = sum(record["expect"] == "error" for record in records)
    print(f"{family}: {len(records)} cases recorded, {errors} of them errors; {disagreements} differ")
    return disagreements


if __name__ == "__main__":
    sys.exit(1 if sum(map(record_family, sys.argv[1:])) else 0)
