"""A WAV file as the tensor that an input takes."""

import numpy as np

from graphdef.cli.feeding.inputs import FedTensor, arranged, computed
from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError

# Batch, samples and channels. Where both fit, channels come last, as everywhere in TensorFlow.
_LAYOUTS = ("NSC", "NCS", "SC")
_MONO_LAYOUTS = ("NS", "S")
_FULL_SCALE = 1 << 15


def sound_feed(content: bytes, fed: FedTensor) -> Array:
    """Floats run from -1 to 1, and integers are the 16-bit samples."""
    audio = computed("DecodeWav", content)
    samples, channels = audio.shape
    layouts = _LAYOUTS + _MONO_LAYOUTS if channels == 1 else _LAYOUTS
    fitting = [layout for layout in layouts if fed.fits(layout, {"S": samples, "C": channels})]
    if not fitting:
        has = f"{samples:,} samples in {channels} channel{'s' * (channels != 1)}"
        raise GraphError(f"the sound has {has}, but {fed}. Cut, pad or mix it to fit.")
    if fed.dims == (None, None):
        raise GraphError(f"{fed}, which may be samples by channels, or a batch of sounds. Feed a .npy file.")
    if fed.dtype is not None and fed.dtype.is_integer:
        audio = (audio * _FULL_SCALE).astype(np.int16)
    return arranged(audio, "SC", fitting[0])
