"""Ops that TensorFlow runs only in old graphs."""

from cases._arrays import f32, old, text
from cases._scripts import Script, numbers
from recording import op


def first_tensor_arrays():
    script = Script()
    handle, options = script.TensorArray(2, dtype="float32", clear_after_read=False), {"dtype": "float32"}
    flow = script.TensorArrayUnpack(handle, numbers(2, 3), 0.0)
    gradient = script.TensorArrayGrad(handle, flow, source="g")
    script.TensorArrayWrite(gradient, 1, numbers(3), flow)
    results = [
        script.TensorArraySize(handle, flow),
        script.TensorArrayRead(handle, 1, flow, **options),
        script.TensorArrayGather(handle, [1, 0], flow, **options),
        *script.TensorArrayConcat(handle, flow, **options),
        script.TensorArrayPack(gradient, flow, **options),
    ]
    script.TensorArrayClose(handle)
    yield script.case("TensorArray", *results, script.Identity(flow), producer=9)
    for write, inputs in [
        ("Unpack", [numbers(1, 3)]),
        ("Unpack", [numbers(3, 3)]),
        ("Scatter", [[1, 0], numbers(2, 3)]),
        ("Split", [numbers(4), [2, 2]]),
    ]:
        script = Script()
        handle = script.TensorArray(2, **options)
        flow = getattr(script, f"TensorArray{write}")(handle, *inputs, 0.0)
        yield script.case(f"TensorArray{write}", script.TensorArrayPack(handle, flow, **options), producer=9)


def cases():
    yield from first_tensor_arrays()
    x, statistics = numbers(2, 2, 3, 2), [numbers(2, seed=seed) for seed in range(3)]
    for scales in True, False:
        options = {"variance_epsilon": 0.01, "scale_after_normalization": scales}
        yield old(op("BatchNormWithGlobalNormalizationGrad", x, *statistics, x - 4, **options))
    yield old(op("AudioSummary", text("sound"), f32([[0.5, -1]]), sample_rate=100.0))
