"""Loading, a first run and diff on a large graph: our CPU time as a share of another version's, in turns.

Usage: python benchmarks/versions.py OTHER_PYTHON [NODES [ROUNDS]]      (default: 100000 3)

OTHER_PYTHON is the interpreter of an environment that has the other version installed.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import graphdef as gd


def network(count, activation):
    """Layers of four nodes: a constant of their own, an addition, an activation and a skip connection."""
    build = gd.Builder()
    x = build.placeholder("x", "float32", [1, 4])
    for index in range(count // 4):
        bias = build.const(np.full(4, index, np.float32), name=f"layer_{index}/bias")
        total = build.op("AddV2", x, bias, name=f"layer_{index}/add")
        active = build.op("Tanh" if index % 100 else activation, total, name=f"layer_{index}/activation")
        x = build.op("Mul", active, x, name=f"layer_{index}/skip")
    return build.graph()


def seconds(job, *arguments):
    start = time.process_time()
    job(*arguments)
    return time.process_time() - start


def measure(first, second):
    """Each job gets graphs that are fresh from their files."""
    small = gd.loads(gd.dumps(network(8, "Tanh"), binary=True))
    gd.run(small, {"x": [[1, 2, 3, 4]]})  # Imports do not grow with the graph.
    gd.diff(small, gd.loads(gd.dumps(small)))
    return {
        "binary load": seconds(gd.load, first),
        "text load": seconds(gd.load, first + "txt"),
        "first run": seconds(gd.run, gd.load(first), {"x": [[1, 2, 3, 4]]}),
        "diff": seconds(gd.diff, gd.load(first), gd.load(second)),
        "diff, ignoring names": seconds(lambda *two: gd.diff(*two, ignore_names=True), gd.load(first), gd.load(second)),
    }


def main(other, count=100_000, repeats=3):
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder) / f"{activation}.pb") for activation in ("Tanh", "Relu")]
        for path in paths:
            gd.save(network(int(count), Path(path).stem), path)
        gd.save(gd.load(paths[0]), paths[0] + "txt")
        rounds = [
            [
                json.loads(subprocess.check_output([python, __file__, "--measure", *paths]))
                for python in (sys.executable, other)
            ]
            for _ in range(int(repeats))
        ]
    for job in rounds[0][0]:
        ours, theirs = (min(times[job] for times in side) for side in zip(*rounds, strict=True))
        print(f"{job:22}{ours:6.2f} s against {theirs:6.2f} s: {ours / theirs:.2f}")


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        print(json.dumps(measure(*sys.argv[2:])))
    else:
        main(*sys.argv[1:])
