"""The files and folders that no output may take the place of, since they hold what cannot be made again."""

import os
import re
from pathlib import Path

from graphdef.ir.errors import GraphError, listed
from graphdef.parser.foreign import holds_trained_weights

SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_SAVED_MODEL_FOLDERS = ("variables", "assets", "assets.extra")
_SAVED_MODEL_NOTES = ("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb", "debug", ".DS_Store")
_CHECKPOINT_PART = re.compile(r"(.*)\.(index|data-\d+-of-\d+)")


def saved_model_file(folder: str | os.PathLike[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for name in SAVED_MODEL_FILES)), None)


def refuse_to_replace_weights(name: str) -> None:
    """Refuse a file that is part of a SavedModel or a checkpoint, or that is a Keras model."""
    if os.path.isfile(name) and (what := _precious(Path(name).absolute()) or _precious(Path(name).resolve())):
        raise GraphError(f"cannot write {name}: it is {what}. Save it under another name.")


def _precious(path: Path) -> str | None:
    if any(folder.name in _SAVED_MODEL_FOLDERS and saved_model_file(folder.parent) for folder in path.parents):
        return "part of a SavedModel"
    if path.name in _SAVED_MODEL_NOTES and saved_model_file(path.parent):
        return "part of a SavedModel"
    part = _CHECKPOINT_PART.fullmatch(str(path))
    if (part and os.path.isfile(f"{part[1]}.index")) or (
        path.name == "checkpoint" and any(path.parent.glob("*.index"))
    ):
        return "part of a checkpoint"
    return holds_trained_weights(path)


def refuse_to_replace_other_files(folder: str) -> None:
    """A SavedModel may take the place only of an empty folder, or of one that holds a SavedModel and nothing else."""
    if not os.path.exists(folder):
        return
    if not os.path.isdir(folder):
        raise GraphError(f"cannot write {folder}: a SavedModel is a folder, and a file has that name")
    own = (*SAVED_MODEL_FILES, *_SAVED_MODEL_FOLDERS, *_SAVED_MODEL_NOTES) if saved_model_file(folder) else ()
    if others := sorted(set(os.listdir(folder)).difference(own)):
        raise GraphError(
            f"cannot write {folder}: the folder would be replaced, but what it holds is not just a SavedModel "
            f"({listed(others)}). Name a new folder."
        )
