"""Random numbers."""

from graphdef.ir.ops.traits import STATELESS_SAMPLERS
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, concatenated, lone_size, shape_like, with_rank

_GENERATOR_STATE_SIZE = 3


@shape_rule("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal")
@shape_rule(*(op + version for op in (*STATELESS_SAMPLERS, "StatelessRandomUniformInt") for version in ("", "V2")))
@shape_rule("StatelessRandomGammaV2", "StatelessRandomGammaV3", "StatelessRandomPoisson", "StatelessRandomBinomial")
@shape_rule("ParameterizedTruncatedNormal", "StatelessParameterizedTruncatedNormal")
def sample(shape: Fact, *others: Fact) -> Result:
    return shape.items


@shape_rule("RandomGamma", "RandomPoisson", "RandomPoissonV2")
def sample_for_each(shape: Fact, parameter: Fact) -> Result:
    return concatenated(shape.items, parameter.sizes)


@shape_rule("Multinomial", "StatelessMultinomial")
def multinomial(logits: Fact, num_samples: Fact, seed: Fact | None = None) -> Result:
    return with_rank(logits, 2, "logits")[0], lone_size(num_samples)


@shape_rule("RandomShuffle", "StatelessShuffle")
def shuffle(x: Fact, *others: Fact) -> Result:
    return shape_like(x)


@shape_rule("StatelessRandomGetAlg")
def get_algorithm() -> Result:
    return ()


@shape_rule("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg")
def get_key_counter(seed: Fact, *, op: str) -> list[Result]:
    return [(1,), (2,), *[()] * op.endswith("Alg")]


@shape_rule("StatefulUniform", "StatefulUniformInt", "StatefulUniformFullInt")
@shape_rule("StatefulStandardNormalV2", "StatefulTruncatedNormal", "StatefulRandomBinomial")
def sample_from_generator(generator: Fact, algorithm: Fact, shape: Fact, *bounds: Fact) -> Result:
    return shape.items


@shape_rule("RngReadAndSkip")
def read_and_skip(generator: Fact, algorithm: Fact, delta: Fact) -> Result:
    return (_GENERATOR_STATE_SIZE,)


@shape_rule("RngSkip")
def skip(generator: Fact, algorithm: Fact, delta: Fact) -> list[Result]:
    return []
