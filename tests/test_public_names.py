"""Programs rely on these names and arguments. A line of public_names.txt may gain optional arguments, but never go."""

import importlib
import inspect
import re
from enum import Enum
from pathlib import Path

import attrs

from graphdef.cli.app import build_parser
from graphdef.inspecting.diffing import Change
from graphdef.inspecting.summarizing import SignatureSummary, Summary, TensorSummary
from graphdef.testing.comparing.measuring import Deviation

PINNED = Path(__file__).with_name("public_names.txt")
PACKAGES = ["", ".ir", ".parser", ".interp", ".passes", ".testing", ".testing.strategies", ".cli"]
PACKAGES += [".passes.batching", ".passes.rewriting", ".passes.shapes", ".targets", ".targets.onnx"]
# Users get these from us, and never make them.
HANDED_OUT = {"BackendReport", "BatchBuilder", "Comparison", "Conflict", "Fallback", "PassReport", "Problem"}
HANDED_OUT |= {"Proof", "Rewriter", "Rule", "Shapes", "Site", "Symbol"}
# The manual uses these words for other things.
PRIVATE_MEMBERS = {"Library": {"effects"}}


def arguments(function):
    def bare(parameter):
        default = parameter.empty if parameter.default is parameter.empty else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = [bare(p) for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=")


def words_in_the_manuals_code():
    pages = (page.read_text() for page in (PINNED.parent.parent / "docs").glob("*.md") if page.name != "api.md")
    code = (span for page in pages for span in re.findall(r"```.*?```|`[^`]+`", page, re.DOTALL))
    return {word for span in code for word in re.findall(r"\b[a-z]\w*", span)}


def members(kind, documented):
    ours = (base for base in kind.__mro__ if base.__module__.startswith("graphdef"))
    for name in sorted(
        {name for base in ours for name in vars(base)} & documented - PRIVATE_MEMBERS.get(kind.__name__, set())
    ):
        member = getattr(kind, name)
        yield name + (arguments(member) if inspect.isfunction(member) or inspect.ismethod(member) else "")


def python_names():
    described, documented = set(), words_in_the_manuals_code()
    for package in (f"graphdef{suffix}" for suffix in PACKAGES):
        module = importlib.import_module(package)
        for name in module.__all__:
            value = getattr(module, name)
            is_class = inspect.isclass(value)
            is_called = callable(value) and name not in HANDED_OUT
            is_called &= not (is_class and issubclass(value, Enum | Exception | str))
            yield f"{package}.{name}{arguments(value) if is_called else ''}"
            if is_class and value not in described:
                described.add(value)
                yield from (f"{package}.{name}.{member}" for member in members(value, documented))


def result_fields():
    for kind in Summary, SignatureSummary, TensorSummary, Change, Deviation:
        yield f"{kind.__name__}: {' '.join(attrs.fields_dict(kind))}"


def command_lines():
    (subparsers,) = build_parser()._subparsers._group_actions
    for name, parser in subparsers.choices.items():
        words = (action.option_strings[-1] if action.option_strings else action.metavar for action in parser._actions)
        yield f"graphdef {name} {' '.join(words)}"


def surface():
    return [*python_names(), *result_fields(), *command_lines()]


def test_the_public_names_are_the_pinned_ones():
    assert surface() == PINNED.read_text().splitlines(), "if only added to, run: python tests/test_public_names.py"


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
