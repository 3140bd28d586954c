"""The package's own source, for tests of its design."""

import ast
import functools
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("ir", "parser", "interp", "passes", "targets", "api")


@functools.cache
def source(folder):
    return {file: ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / folder).rglob("*.py")}


def module_name(file):
    folder, *rest = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(part for part in ("graphdef", folder.removesuffix("api"), *rest) if part not in ("", "__init__"))
