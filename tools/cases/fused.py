"""Chains of ops that are fused into one, recurrent cells, and CTC."""

import itertools

import numpy as np
from cases._signals import Signals
from recording import op

make = Signals(8)
ACTIVATIONS = [[], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]]


def cases():
    for family in (chains, padded_convolutions, cells, decoders, ctc_losses):
        yield from family()


def chains():
    for activation in *ACTIVATIONS, ["Tanh"], ["Sigmoid"]:
        attrs = {"fused_ops": ["BiasAdd", *activation], "leakyrelu_alpha": 0.3, "transpose_b": make.pick(True, False)}
        yield op("_FusedMatMul", make(2, 3), make(3, 3), [make(3)], **attrs)
    for activation, first in itertools.product(ACTIVATIONS, ["BiasAdd", "FusedBatchNorm"]):
        args = [make(3)] if first == "BiasAdd" else [make(3), make(3), make(3), make.unit(3)]
        attrs = {"strides": [1, 2, 1, 1], "padding": make.pick("SAME", "VALID"), "epsilon": 0.01, "num_args": len(args)}
        yield op("_FusedConv2D", make(1, 4, 4, 2), make(2, 2, 2, 3), args, [], fused_ops=[first, *activation], **attrs)
    yield op("_FusedMatMul", make(2, 3), make(3, 3), [make(3), make(3)], fused_ops=["BiasAdd"])
    yield op("_FusedMatMul", make(2, 3), make(3, 3), [make(3)], fused_ops=[])


def padded_convolutions():
    pads = [[0, 0], [1, 2], [2, 0], [0, 0]]
    for mode, padding, stride in itertools.product(["REFLECT", "SYMMETRIC"], ["SAME", "VALID"], [1, 2, 5]):
        attrs = {"mode": mode, "padding": padding, "strides": [1, stride, stride, 1]}
        dtype = make.pick("float32", "float64")
        x, filters = make(1, 7, 4, 2, dtype=dtype), make(2, 3, 2, 2, dtype=dtype)
        yield op("FusedPadConv2D", x, pads, filters, **attrs)
        x, filters = make(1, 7, 4, 2), make(2, 3, 2, 2)
        yield op("FusedResizeAndPadConv2D", x, [5, 6], pads, filters, resize_align_corners=stride == 2, **attrs)


def cells():
    for peephole, clip, dtype in itertools.product([True, False], [-1.0, 0.5], ["float32", "float16"]):
        attrs = {"use_peephole": peephole, "cell_clip": clip}
        others = [make(*shape, dtype=dtype) for shape in ((2, 3), (2, 3), (5, 12), (3,), (3,), (3,), (12,))]
        x = make(3, 2, 2, dtype=dtype)
        yield op("LSTMBlockCell", x[0], *others, forget_bias=0.5, **attrs)
        for name in "BlockLSTM", "BlockLSTMV2":
            yield op(name, np.int64(3), x, *others, **attrs)
            yield op(name, np.int64(2), x, *others, **attrs, ports=[1, 6])
    yield op("LSTMBlockCell", make(2, 4, dtype="float16"), *others)
    for features in 2, 3:
        yield op("GRUBlockCell", make(2, features), make(2, 3), make(5, 6), make(5, 3), make(6), make(3))


def decoders():
    lengths = np.array([9, 4, 7], np.int32)
    for merge in True, False, True, False:
        logits = make.rng.normal(size=(9, 3, 4)).astype(np.float32)
        for blank in -1, 0, 4:
            yield op("CTCGreedyDecoder", logits, lengths, merge_repeated=merge, blank_index=blank)
        for width, paths in (1, 1), (2, 2), (3, 1), (5, 3), (40, 2), (1, 2):
            yield op("CTCBeamSearchDecoder", logits, lengths, merge_repeated=merge, beam_width=width, top_paths=paths)
    for others in lengths * 0, lengths + 1, lengths[:2]:
        yield op("CTCGreedyDecoder", logits, others)
        yield op("CTCBeamSearchDecoder", logits, others, beam_width=2, top_paths=1)


def ctc_losses():
    logits, indices = make(6, 3, 4), np.argwhere(np.arange(3) < np.array([[3], [1], [3]]))
    values = [0, 0, 1, 2, 1, 2, 3]
    for collapse, merge, ignore in itertools.product([True, False], repeat=3):
        attrs = {"preprocess_collapse_repeated": collapse, "ctc_merge_repeated": merge}
        for lengths in [6, 1, 4], [3, 5, 2], [2, 5, 6], [6, 0, 6]:
            yield op("CTCLoss", logits, indices, values, lengths, **attrs, ignore_longer_outputs_than_inputs=ignore)
    yield op("CTCLoss", logits, indices[:3], values[:3], [6, 6, 6])
    yield op("CTCLoss", logits, indices[::-1], values, [6, 6, 6])
    yield op("CTCLoss", logits, indices, values[::-1], [6, 6, 6])
    yield op("CTCLoss", logits, indices, [-1] * 7, [6, 6, 6])
