"""Export the small models of tests/corpus/exports with TensorFlow, and record its answers for them.

Usage: python tools/export_models.py [NAME...]      (needs: pip install tensorflow-cpu)
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.corpus import CORPUS, encode_tensor

v1 = tf.compat.v1
RANDOM = np.random.default_rng(0)
WORDS = np.array([b"pear", b"kiwi", b"apple"], object)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def call(signature, feeds, results):
    def encoded(values):
        return {name: encode_tensor(np.asarray(value)) for name, value in values.items()}

    return {"signature": signature, "feeds": encoded(feeds), "expect": encoded(results)}


def call_tf2(folder, *calls):
    signatures = (model := tf.saved_model.load(folder)).signatures
    records = [
        call(key, feeds, signatures[key](**{k: tf.constant(v) for k, v in feeds.items()})) for key, feeds in calls
    ]
    del model
    return records


def spec(name, shape, dtype=tf.float32):
    return tf.function(input_signature=[tf.TensorSpec(shape, dtype, name)])


def control_flow(folder):
    """Variables that are read inside a loop, a branch and nested calls."""
    model = tf.Module()
    model.weights, model.table = tf.Variable(normal(3, 3)), tf.Variable(normal(2, 5, 3))
    model.label = tf.Variable(["a", "bc" * 100, ""])
    step = tf.function(lambda x: tf.tanh(x @ model.weights))

    @spec("x", [None, 3])
    def serve(x):
        _, x = tf.while_loop(lambda i, x: i < tf.shape(x)[0], lambda i, x: (i + 1, step(x)), (0, x))
        rows = tf.cond(x[0, 0] > 0, lambda: tf.gather(model.table, [1, 4], batch_dims=1), lambda: model.table[0, :2])
        return {"y": x, "rows": rows, "label": model.label + "!"}

    tf.saved_model.save(model, folder, {"serving_default": serve})
    x = normal(4, 3)
    return call_tf2(folder, ("serving_default", {"x": x}), ("serving_default", {"x": -x}))


def shared_state(folder):
    """A counter that one signature writes and another reads, a mutable table, and a vocabulary in an asset."""
    Path("words.txt").write_text("apple\npear\nplum\n")
    model = tf.Module()
    model.count, model.gain = tf.Variable(10.0), tf.Variable(2.0)
    vocabulary = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
    model.ids = tf.lookup.StaticHashTable(vocabulary, -1)
    model.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    model.prices.insert(["kiwi", "apple"], [1.5, 0.25])
    signatures = {
        "add": spec("x", [])(lambda x: {"count": model.count.assign_add(x * model.gain)}),
        "read": spec("x", [])(lambda x: {"sum": model.count + x}),
        "look_up": spec("words", [None], tf.string)(lambda w: {"ids": model.ids[w], "prices": model.prices[w]}),
    }
    tf.saved_model.save(model, folder, signatures)
    os.remove("words.txt")
    one = {"x": np.float32(1)}
    return call_tf2(folder, ("add", one), ("add", one), ("read", one), ("look_up", {"words": WORDS}))


def nested(folder):
    """Tables inside a loaded model, dense and anonymous tables, and assets that the signature itself reads."""
    Path("words.txt").write_text("apple\npear\n")
    Path("note.txt").write_text("ripe")
    inner = tf.Module()
    inner.ids = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1), -1)
    inner.stock = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, 0, "", "-", initial_num_buckets=8)
    inner.stock.insert(["kiwi"], np.array([4]))
    inner.look_up = spec("words", [None], tf.string)(lambda words: (inner.ids[words], inner.stock[words]))
    tf.saved_model.save(inner, "inner")

    model = tf.Module()
    model.inner = tf.saved_model.load("inner")
    model.sizes = tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, [0.0, 0.0], "", "-", 8)
    model.sizes.insert(["pear", "apple"], normal(2, 2))
    model.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0, experimental_is_anonymous=True)
    model.prices.insert(["kiwi"], [1.5])
    model.files = [tf.saved_model.Asset(name) for name in ("note.txt", "words.txt")]

    @spec("words", [None], tf.string)
    def serve(words):
        ids, stock = model.inner.look_up(words)
        texts = tf.stack([tf.io.read_file(file) for file in model.files])
        return {"ids": ids, "stock": stock, "sizes": model.sizes[words], "prices": model.prices[words], "texts": texts}

    tf.saved_model.save(model, folder, {"serving_default": serve})
    os.remove("words.txt")
    os.remove("note.txt")
    shutil.rmtree("inner")
    return call_tf2(folder, ("serving_default", {"words": WORDS}))


def evaluation(folder):
    """A MetaGraph with a metric, whose totals are in no checkpoint."""
    os.mkdir(folder)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None], "x")
        y = tf.identity(v1.metrics.mean(x * v1.get_variable("gain", initializer=2.0))[1], "y")
        session.run([v1.global_variables_initializer(), v1.local_variables_initializer()])
        v1.train.Saver(save_relative_paths=True).save(session, f"{folder}/model")
        return [call(None, {"x": value}, {"y": session.run(y, {x: value})}) for value in (normal(2), normal(3))]


def hub_module(folder):
    """As TensorFlow Hub's first format has it: no saver, no tags for inference, and a partitioned variable."""
    os.makedirs(f"{folder}/variables")
    with tf.Graph().as_default(), v1.Session() as session:
        ids, parts = v1.placeholder(tf.int32, [None]), v1.fixed_size_partitioner(2)
        table = v1.get_variable("table", [5, 2], partitioner=parts, use_resource=True)
        rows = tf.nn.embedding_lookup(table, ids) * v1.get_variable("gain", initializer=normal(2), use_resource=False)
        meta = v1.train.export_meta_graph()
        meta.signature_def["default"].CopyFrom(v1.saved_model.predict_signature_def({"ids": ids}, {"rows": rows}))
        model = SavedModel(meta_graphs=[meta, meta])
        model.meta_graphs[0].meta_info_def.tags.append("train")
        Path(folder, "saved_model.pb").write_bytes(model.SerializeToString())
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{folder}/variables/variables", write_meta_graph=False, write_state=False)
        feeds = {"ids": np.array([4, 0, 3], np.int32)}
        return [call("default", feeds, session.run({"rows": rows}, {ids: feeds["ids"]}))]


def partitioned(folder):
    """TensorFlow 1: two shards, a partitioned variable, a ref variable in a loop, an asset and two meta graphs."""
    Path("colours.tsv").write_text("apple\t7\npear\t-3\n")
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        ids, words = v1.placeholder(tf.int32, [None]), v1.placeholder(tf.string, [None])
        with tf.device("/cpu:1"):
            parts = v1.fixed_size_partitioner(3)
            table = v1.get_variable("table", [200, 2], partitioner=parts, use_resource=False)
        with tf.device("/cpu:0"):
            gain = v1.get_variable("gain", initializer=normal(4), use_resource=False)
        v1.disable_control_flow_v2()
        rows = tf.nn.embedding_lookup(table, ids)
        _, rows = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * tf.gather(gain, i)), (0, rows))
        v1.enable_control_flow_v2()
        codes = tf.lookup.TextFileInitializer("colours.tsv", tf.string, 0, tf.int64, 1)
        outputs = {"rows": rows, "codes": tf.lookup.StaticHashTable(codes, 0).lookup(words)}
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        signature = v1.saved_model.predict_signature_def({"ids": ids, "words": words}, outputs)
        shared = {"assets_collection": v1.get_collection("asset_filepaths"), "main_op": v1.tables_initializer()}
        builder = v1.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature}, **shared)
        builder.add_meta_graph(["train"], {"gain": v1.saved_model.predict_signature_def({"ids": ids}, {"gain": gain})})
        builder.save()
        feeds = {"ids": np.array([0, 66, 67, 199], np.int32), "words": WORDS}
        results = session.run(outputs, {ids: feeds["ids"], words: feeds["words"]})
    os.remove("colours.tsv")
    return [call("predict", feeds, results)]


def training(folder):
    """A training graph as a MetaGraph, with its checkpoint in both formats."""
    os.mkdir(folder)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        weights = v1.get_variable("weights", initializer=normal(3, 2), use_resource=False)
        y = tf.add(x @ weights, v1.get_variable("bias", initializer=normal(2), use_resource=True), "y")
        train = v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y * y), name="train")
        session.run(v1.global_variables_initializer())
        feeds = {"x": normal(2, 3)}
        session.run(train, {x: feeds["x"]})
        v1.train.Saver(save_relative_paths=True).save(session, f"{folder}/model")
        v1.train.Saver(write_version=1, name="old").save(session, f"{folder}/old", write_state=False)
        before = session.run(y, {x: feeds["x"]})
        session.run(train, {x: feeds["x"]})
        return [call(None, feeds, {"y": result}) for result in (before, session.run(y, {x: feeds["x"]}))]


if __name__ == "__main__":
    os.chdir(CORPUS / "exports")  # An export keeps the paths that it is given, so they are relative.
    makers = control_flow, shared_state, partitioned, training, nested, evaluation, hub_module
    exports = {each.__name__: each for each in makers}
    for name in sys.argv[1:] or exports:
        shutil.rmtree(name, ignore_errors=True)
        calls = exports[name](name)
        Path(name, "calls.json").write_text(json.dumps(calls) + "\n")
