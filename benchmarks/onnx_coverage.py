"""How many recorded cases an exporter turns into an ONNX model that gives TensorFlow's answer in ONNX Runtime.

    python benchmarks/onnx_coverage.py ops programs
    python benchmarks/onnx_coverage.py ops programs --exporter tf2onnx    # Needs tensorflow and tf2onnx.

Cases that TensorFlow fails on, that keep state, or that use datasets are left out. So are those whose feeds or results
ONNX Runtime cannot exchange: complex numbers, bfloat16, and bytes that are not text. Both exporters get the same graph.
A model is "wrong" if ONNX's checker or ONNX Runtime rejects it, or if a result has another type, shape or value.
"""

import argparse
import gzip
import json
import logging
import sys
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import graphdef as gd
from graphdef.targets.onnx import export

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.corpus import CORPUS, assert_close, decode_tensor


def by_graphdef(graph, opset):
    """The model, and its names for the graph's inputs and outputs."""
    model = export(graph, opset=opset) if opset else export(graph)
    return model, *({name: name for name in names} for names in (graph.inputs, graph.outputs))


def by_tf2onnx(graph, opset):
    import tensorflow as tf
    import tf2onnx

    # It wants at least one input, and does best with an Identity for each output.
    build = gd.Builder(graph)
    inputs = graph.inputs or {"": build.placeholder("unused_input", "float32", [])}
    outputs = {name: build.op("Identity", ref) for name, ref in graph.outputs.items()}
    inputs, outputs = (
        {key: ref if ":" in ref else f"{ref}:0" for key, ref in each.items()} for each in (inputs, outputs)
    )
    model, _ = tf2onnx.convert.from_graph_def(
        tf.compat.v1.GraphDef.FromString(gd.dumps(build.graph(), binary=True)),
        input_names=list(inputs.values()),
        output_names=list(outputs.values()),
        opset=opset or 18,  # The last that it supports.
    )
    # It logs an op that it cannot convert, and leaves the node in the model.
    if unknown := [op for op in ops_in(model.graph) if not onnx.defs.has(*op)]:
        raise ValueError(f"unsupported: {unknown[0][0]}")
    return model, inputs, outputs


def ops_in(graph):
    for node in graph.node:
        yield node.op_type, node.domain
        for attribute in node.attribute:
            yield from ops_in(attribute.g)


def tensor(spec):
    if "uniform" not in spec:
        return decode_tensor(spec)
    low, high, seed = spec["uniform"]
    return np.random.RandomState(seed).uniform(low, high, spec["shape"]).astype(spec["dtype"])


def cases_in(folder):
    for file in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            for case in map(json.loads, lines):
                if case.get("expect", "error") != "error" and not case["name"].startswith("dataset/"):
                    yield case


def loaded(case, folder):
    """The graph, the feeds and the answers."""
    feeds = {name: tensor(spec) for name, spec in case["feeds"].items()}
    if "signature" in case:
        graph, answers = gd.load(folder / case["path"], signature=case["signature"]), case["expect"]
    else:
        graph = gd.loads(case["graph"]) if "graph" in case else gd.load(folder / case["path"])
        graph = graph.with_io(list(feeds), case["fetches"], case.get("init", []))
        answers = dict(zip(case["fetches"], case["expect"], strict=True))
    return graph, feeds, {name: tensor(spec) for name, spec in answers.items()}


def as_text(x):
    return np.array([item.decode() for item in x.flat], object).reshape(x.shape) if x.dtype == object else x


def outcome(case, folder, exporter, opset):
    graph, feeds, answers = loaded(case, folder)
    try:
        feeds, answers = ({name: as_text(x) for name, x in each.items()} for each in (feeds, answers))
    except UnicodeError:
        return "left out", "ONNX's strings are text"
    if any(x.dtype.kind == "c" or x.dtype.name == "bfloat16" for x in (*feeds.values(), *answers.values())):
        return "left out", "ONNX Runtime cannot exchange its types"
    if graph.init:
        return "left out", "it has state"
    refusal = gd.GraphError if exporter is by_graphdef else Exception
    try:
        model, inputs, outputs = exporter(graph, opset)
    except refusal as error:
        return "refused", error
    try:
        onnx.checker.check_model(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        read = {each.name for each in session.get_inputs()}
        given = {inputs[name]: x for name, x in feeds.items() if inputs[name] in read}
        given |= {inputs[""]: np.zeros((), np.float32)} if inputs.get("") in read else {}
        results = session.run([outputs[name] for name in answers], given)
        for got, want in zip(results, answers.values(), strict=True):
            assert_close(got, want, rtol=case["rtol"], atol=case["atol"])
    except Exception as error:
        return "wrong", error
    return "right", ""


def outcome_apart(*arguments):
    kind, reason = outcome(*arguments)
    return kind, " ".join(str(reason).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", help="folders of the corpus")
    parser.add_argument("--corpus", type=Path, default=CORPUS)
    parser.add_argument("--exporter", choices=["graphdef", "tf2onnx"], default="graphdef")
    parser.add_argument("--opset", type=int)
    parser.add_argument("--only", default="", metavar="TEXT", help="take the cases whose names hold this")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take one case in N")
    parser.add_argument("-v", "--verbose", action="store_true", help="say why each case is not right")
    args = parser.parse_args()
    logging.disable()
    onnxruntime.set_default_logger_severity(4)
    exporter = by_tf2onnx if args.exporter == "tf2onnx" else by_graphdef
    worker = ProcessPoolExecutor(1)  # An exporter may take its process down.
    for name in args.folders:
        folder, counts = args.corpus / name, Counter(right=0, refused=0, wrong=0)
        for case in [case for case in cases_in(folder) if args.only in case["name"]][:: args.every]:
            try:
                kind, reason = worker.submit(outcome_apart, case, folder, exporter, args.opset).result()
            except BrokenExecutor:
                kind, reason, worker = "crashed", "", ProcessPoolExecutor(1)
            counts[kind] += 1
            if args.verbose and kind != "right":
                print(f"{kind} {name}:{case['name']}: {reason:.400}", flush=True)
        print(f"{name}: " + ", ".join(f"{count} {kind}" for kind, count in counts.items()), flush=True)
    worker.shutdown()


if __name__ == "__main__":
    main()
