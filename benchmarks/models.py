"""Five frozen float32 models, beside TensorFlow and ONNX Runtime in the same run.

    python benchmarks/models.py --folder models          # the table of warm times
    python benchmarks/models.py --folder models --cold   # from a new process to its first answer, and peak memory

It needs tensorflow, tf2onnx and onnxruntime. Building the models takes a few minutes; those in the folder are reused.
Each engine has a process of its own, its answers are checked, and the engines take turns.
TensorFlow's time is the lower of those with and without oneDNN. The engines `tf2onnx` and `exported` are ONNX Runtime,
on tf2onnx's model and on ours. Without `--cpu-time`, nothing else may run on the machine, even at low priority.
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
MODELS = {
    "resnet50": "ResNet50",
    "resnet50-32": "ResNet50, batch 32",
    "mobilenet_v2": "MobileNetV2",
    "mobilenet_v2-32": "MobileNetV2, batch 32",
    "transformer": "Transformer",
    "transformer-32": "Transformer, batch 32",
    "transformer-varying": "Transformer, changing length",
    "lstm": "LSTM",
    "mlp": "MLP",
}
COLD_MODELS = ("mlp", "resnet50")
WARM_ENGINES = ("tensorflow", "tf2onnx", "onednn", "numpy", "exported")
ENGINES = (*WARM_ENGINES, "onnxruntime", "auto", "reference")
PEERS = {"tensorflow": "TensorFlow", "tf2onnx": "ONNX Runtime"}
ONE_THREAD = dict.fromkeys(("MODELS_CPU_TIME", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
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
        turns = [{engine: worker.warm_seconds(duration) for engine, worker in workers.items()} for _ in range(rounds)]
    seconds = {engine: statistics.median(turn[engine] for turn in turns) for engine in engines}
    return seconds | {"tensorflow": tensorflows_best(seconds)}


def print_table(stems, engines, rounds, duration):
    """The peers' times, and those of the others as a share of each peer's."""
    peers, others = [each for each in PEERS if each in engines], [each for each in engines if each not in PEERS]
    print_row("Model", *map(PEERS.get, peers), *(f"`{engine}`" for engine in others))
    print("|---" * (len(engines) + 1) + "|")
    for stem in stems:
        seconds = warm(stem, variants(engines), rounds, duration)
        times = {engine: f"{float(f'{seconds[engine] * 1e3:.3g}'):,g} ms" for engine in engines}
        shares = [
            " / ".join(f"{seconds[each] / seconds[peer]:.2f}" for peer in peers) or times[each] for each in others
        ]
        print_row(MODELS[stem.name], *map(times.get, peers), *shares)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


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
    parser.add_argument("--seconds", type=float, default=0.3, help="length of a warm turn")
    parser.add_argument("--cpu-time", action="store_true", help="on one thread, for a machine that is busy")
    options = parser.parse_args()
    if options.cpu_time:
        os.environ.update(ONE_THREAD)
    stems = [built(name, options.folder) for name in options.models or (COLD_MODELS if options.cold else MODELS)]
    if options.cold:
        for stem in stems:
            cold(stem, variants(options.engines or ("auto", "tensorflow")), options.rounds)
    else:
        print_table(stems, options.engines or WARM_ENGINES, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
