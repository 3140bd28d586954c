"""Batch normalisation and local response normalisation."""

import itertools

from cases._signals import FLOATS, Signals, ancient
from recording import op

make = Signals(4)
FORMATS = {"NHWC": (2, 2, 3, 4), "NCHW": (2, 4, 3, 2), "NDHWC": (2, 1, 2, 3, 4), "NCDHW": (2, 4, 1, 2, 3)}


def statistics(channels=4):
    return make(channels), make(channels), make(channels), make.unit(channels)


def cases():
    for family in (batch_norm, batch_norm_edges, local_response):
        yield from family()


def batch_norm():
    for (data_format, shape), is_training, version in itertools.product(
        FORMATS.items(), [True, False], ["", "V2", "V3"]
    ):
        if len(shape) == 5 and version != "V3":
            continue
        attrs = {"data_format": data_format, "is_training": is_training, "epsilon": 0.01}
        dtype = make.pick("float32", "float32", "float16", "bfloat16") if version else "float32"
        x, flow = make(*shape, dtype=dtype), make(*shape, dtype=dtype)
        defined = range(5 if is_training else 3)
        for factor in 1.0, 0.25:
            yield op(
                f"FusedBatchNorm{version}", x, *statistics(), **attrs, exponential_avg_factor=factor, ports=defined
            )
        reserved = [make()] if version == "V3" else []
        if is_training or data_format.endswith("C"):
            yield op(f"FusedBatchNormGrad{version}", flow, x, *statistics()[1:], *reserved, **attrs)
    for scaled, dtype in itertools.product([True, False], ["float32", "float64"]):
        vectors = [make.unit(4, dtype=dtype) for _ in range(4)]
        attrs = {"variance_epsilon": 0.01, "scale_after_normalization": scaled}
        yield ancient(op("BatchNormWithGlobalNormalization", make(1, 2, 2, 4, dtype=dtype), *vectors, **attrs))


def batch_norm_edges():
    for is_training in True, False:
        attrs = {"is_training": is_training, "epsilon": 0.01}
        for x in make(1, 1, 1, 4), make(0, 2, 2, 4), make.special(1, 2, 2, 4), make(2, 4), make(1, 2, 2, 3):
            yield op("FusedBatchNormV3", x, *statistics(), **attrs, ports=range(5 if x.size and is_training else 3))
            yield op("FusedBatchNormGradV3", x, x, *statistics()[1:], make(), **attrs, ports=range(3))
        yield op("FusedBatchNormV3", make(1, 2, 2, 4), *statistics(), **attrs, ports=[0, 5])
        for factor in 1.0, 0.5:
            x = make(1, 2, 2, 4)
            yield op("FusedBatchNorm", x, make(4), make(4), make(0), make(0), **attrs, exponential_avg_factor=factor)


def local_response():
    for radius, beta in itertools.product([0, 2, 9], [0.5, 0.75, 1.0]):
        attrs = {"depth_radius": radius, "bias": 2.0, "alpha": 0.5, "beta": beta}
        x = make(1, 2, 2, 6, dtype=make.pick(FLOATS[0], FLOATS[0], FLOATS[2]))
        yield op("LRN", x, **attrs)
        yield op("LRNGrad", make(*x.shape, dtype=x.dtype), x, make(*x.shape, dtype=x.dtype), **attrs)
    yield op("LRN", make(0, 2, 2, 3))
    yield op("LRN", make(2, 3))
    yield op("LRNGrad", make(1, 1, 1, 2), make(1, 1, 1, 3), make(1, 1, 1, 3))
