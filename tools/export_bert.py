"""Downloads a public BERT encoder and writes it as a SavedModel and as a frozen graph, for `check_bert.py`.

    python tools/export_bert.py FOLDER [MODEL]

It needs an environment of its own, with `tensorflow`, a `tf-keras` of the same version and `transformers==4.49.0`.
"""

import argparse
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from transformers import TFAutoModel

INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", nargs="?", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    model = TFAutoModel.from_pretrained(arguments.model, use_safetensors=True)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32, name) for name in INPUTS])
    def encode(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        encoded = model(dict(zip(INPUTS, inputs, strict=True)))
        return {"last_hidden_state": encoded.last_hidden_state, "pooler_output": encoded.pooler_output}

    frozen = convert_variables_to_constants_v2(encode.get_concrete_function())
    tf.io.write_graph(frozen.graph, str(arguments.folder), "frozen.pb", as_text=False)
    holder = tf.Module()
    holder.weights = list(model.weights)
    tf.saved_model.save(holder, str(arguments.folder / "saved_model"), signatures=encode)


if __name__ == "__main__":
    main()
