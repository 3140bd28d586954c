"""Ops that match regular expressions, which are written in RE2's syntax."""

import re
from collections.abc import Callable

from graphdef.interp.kernels._common import scalar
from graphdef.interp.kernels._matching import Marks, Regex
from graphdef.interp.kernels._re2 import compile_re2
from graphdef.interp.kernels._text import from_text, map_elements, to_text
from graphdef.interp.registry import kernel
from graphdef.ir.dtypes import Array

_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_VALID_REWRITE = re.compile(r"(?:[^\\]|\\[0-9\\])*")


@kernel("StaticRegexFullMatch")
def static_regex_full_match(x: Array, *, pattern: bytes) -> Array:
    regex = compile_re2(pattern)
    return map_elements(lambda item: regex.fullmatch(to_text(item)), x, bool)


@kernel("RegexFullMatch")
def regex_full_match(x: Array, pattern: Array) -> Array:
    return static_regex_full_match(x, pattern=scalar(pattern, "pattern"))


def _replace(text: str, regex: Regex, expand: Callable[[str, Marks], str], *, every: bool) -> str:
    """Unlike `re.sub`, this skips an empty match that touches the match before it."""
    pieces, position, last_end = [], 0, -1
    while match := regex.search(text, position):
        if match[1] == last_end:
            pieces.append(text[position : position + 1])
            position += 1
            continue
        pieces += text[position : match[0]], expand(text, match)
        position = last_end = match[1]
        if not every:
            break
    return "".join(pieces) + text[position:]


@kernel("StaticRegexReplace")
def static_regex_replace(x: Array, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> Array:
    regex, template = compile_re2(pattern), to_text(rewrite)
    # RE2 raises no error for a faulty rewrite. It replaces nothing, or in global mode stops at a bad escape.
    valid = _VALID_REWRITE.findall(template)[0]
    groups = [int(name) for name in _ESCAPE.findall(template) if "0" <= name <= "9"]
    if max(groups, default=0) > regex.groups or (valid != template and not replace_global):
        return x

    parts = _ESCAPE.split(valid)

    def expand(text: str, match: Marks) -> str:
        filled = parts.copy()
        filled[1::2] = [name if name == "\\" else text[slice(*match[2 * int(name) :][:2])] for name in parts[1::2]]
        return "".join(filled)

    return map_elements(lambda item: from_text(_replace(to_text(item), regex, expand, every=replace_global)), x)


@kernel("RegexReplace")
def regex_replace(x: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    return static_regex_replace(
        x, pattern=scalar(pattern, "pattern"), rewrite=scalar(rewrite, "rewrite"), replace_global=replace_global
    )
