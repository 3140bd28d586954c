"""Five frozen float32 models at batch 1, beside TensorFlow and ONNX Runtime in the same run.

    python benchmarks/models.py --folder models          # warm times, as shares of TensorFlow's
    python benchmarks/models.py --folder models --cold   # from a new process to its first answer, and peak memory

It needs tensorflow, tf2onnx and onnxruntime. Building the models takes a few minutes; those in the folder are reused.
Each engine has a process of its own, its answers are checked, and the engines take turns.
TensorFlow's time is the lower of those with and without oneDNN.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

HERE = Path(__file__).parent
MODELS = ("resnet50", "mobilenet_v2", "transformer", "lstm", "mlp")
COLD_MODELS = ("mlp", "resnet50")
ENGINES = ("numpy", "onednn", "auto", "reference", "tensorflow", "onnxruntime")
WARM_ENGINES = ("numpy", "onednn", "tensorflow", "onnxruntime")
TENSORFLOWS = {"tensorflow": "0", "tensorflow+onednn": "1"}
# Thread pools spin for a while after their last job, which would slow the next engine down.
PAUSE_SECONDS = 0.15


class Worker:
    """An engine that has loaded a model and given the right answer once."""

    def __init__(self, engine, stem):
        self.name = f"{engine} on {stem.name}"
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        environment = {**os.environ, "TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": TENSORFLOWS.get(engine, "0")}
        start = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, HERE / "models_engines.py", engine, stem],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment,
            text=True,
        )
        self.peak_memory = self._answer()
        self.cold_seconds = time.perf_counter() - start

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()
        self.log.close()

    def warm_seconds(self, duration):
        time.sleep(PAUSE_SECONDS)
        print(duration, file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self):
        line = self.process.stdout.readline()
        if not line:
            self.log.seek(0)
            sys.exit(f"{self.name} failed:\n{self.log.read()[-3000:]}")
        return float(line)


def variants(engines):
    return [variant for engine in engines for variant in (TENSORFLOWS if engine == "tensorflow" else [engine])]


def tensorflows_best(figures):
    return min((figures[engine] for engine in TENSORFLOWS if engine in figures), default=None)


def warm(stem, engines, rounds, duration):
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, stem)) for engine in engines}
        turns = [
            {engine: worker.warm_seconds(duration) for engine, worker in workers.items()} for _ in range(rounds + 1)
        ]
    # The first turn only warms up.
    seconds = {engine: statistics.median(turn[engine] for turn in turns[1:]) for engine in engines}
    best = tensorflows_best(seconds)
    for engine in engines:
        share = f"{seconds[engine] / best:6.2f} of TensorFlow's time" if best else ""
        print(f"{stem.name:13} {engine:18} {seconds[engine] * 1e3:9.3f} ms {share}", flush=True)


def cold(stem, engines, rounds):
    starts = {engine: [] for engine in engines}
    for _ in range(rounds):
        for engine in engines:
            with Worker(engine, stem) as worker:
                starts[engine].append(worker)
    seconds = {engine: statistics.median(worker.cold_seconds for worker in starts[engine]) for engine in engines}
    memory = {engine: statistics.median(worker.peak_memory for worker in starts[engine]) for engine in engines}
    for engine in engines:
        line = f"{stem.name:13} {engine:18} {seconds[engine]:6.3f} s {memory[engine] / 1e6:6.0f} MB"
        if best := tensorflows_best(seconds):
            line += f" {best / seconds[engine]:6.1f}x TensorFlow's speed"
            line += f" in {memory[engine] / tensorflows_best(memory):.2f} of its memory"
        print(line, flush=True)


def built(name, folder):
    if not (folder / f"{name}.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, HERE / "models_building.py", name, folder], check=True)
    return folder / name


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, required=True, help="where the models are kept")
    parser.add_argument("--models", nargs="+", choices=MODELS)
    parser.add_argument("--engines", nargs="+", choices=ENGINES)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of a warm turn")
    options = parser.parse_args()
    stems = [built(name, options.folder) for name in options.models or (COLD_MODELS if options.cold else MODELS)]
    for stem in stems:
        if options.cold:
            cold(stem, variants(options.engines or ("auto", "tensorflow")), options.rounds)
        else:
            warm(stem, variants(options.engines or WARM_ENGINES), options.rounds, options.seconds)


if __name__ == "__main__":
    main()
