"""Write docs/api.md from the docstrings of the public names."""

import ast
import importlib
import inspect
import itertools
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "docs" / "api.md"
INTRODUCTION = """\
# API reference

These are the public names, which keep working from release to release. The other pages of the manual show them in
use. `python tools/generate_api_docs.py` writes this page from the docstrings.
"""


def pinned_names():
    """The package, the name, the member if it is one, and whether it is called, for each line about Python."""
    for line in (ROOT / "tests/public_names.txt").read_text().splitlines():
        if line.startswith("graphdef."):
            path, parenthesis, _ = line.partition("(")
            *outer, last = path.split(".")
            is_member = outer[-1][0].isupper()
            package, name = (outer[:-1], outer[-1]) if is_member else (outer, last)
            yield ".".join(package), name, last if is_member else None, bool(parenthesis)


def call_form(function):
    def plain(parameter):
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, int | float | str | None) and default != ():
            default = ...
        return parameter.replace(annotation=parameter.empty, default=default)

    parameters = [plain(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def prose(value):
    """The docstring that we wrote for a function, class or module, with its doctest fenced."""
    is_documented = callable(value) or inspect.ismodule(value)
    is_ours = getattr(value, "__module__", "graphdef").startswith("graphdef")
    text = inspect.cleandoc(value.__doc__ or "") if is_documented and is_ours else ""
    return re.sub(r"(?ms)^>>> .*", lambda example: f"```pycon\n{example[0]}\n```", text)


def member_docstrings(kind):
    """From the source, since attrs drops the docstring of a cached property."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("graphdef")]
    members = (member for base in ours for member in ast.parse(inspect.getsource(base)).body[0].body)
    return {each.name: ast.get_docstring(each) for each in members if isinstance(each, ast.FunctionDef)}


def member_list(kind, members):
    docstrings, lines, bare = member_docstrings(kind), [], []
    for _, _, name, is_called in members:
        shown = f"`.{name}{call_form(getattr(kind, name)) if is_called else ''}`"
        if docstrings.get(name):
            lines.append(f"- {shown}: {' '.join(docstrings[name].split())}")
        else:
            bare.append(shown)
    return "\n".join(lines + [f"- {', '.join(bare)}"] * bool(bare))


def page():
    parts, described = [INTRODUCTION], {}
    for package, rows in itertools.groupby(pinned_names(), lambda row: row[0]):
        module = importlib.import_module(package)
        parts.append(f"## {package}\n\n{prose(module).splitlines()[0]}\n")
        for name, (first, *members) in ((key, list(group)) for key, group in itertools.groupby(rows, lambda r: r[1])):
            value = getattr(module, name)
            if inspect.ismodule(value):
                continue
            if callable(value) and described.setdefault(id(value), package) != package:
                parts.append(f"### `{name}`\n\nThe same as `{described[id(value)]}.{name}`.\n")
                continue
            heading = f"### `{name}{call_form(value) if first[3] else ''}`"
            lines = members and member_list(value, members)
            parts.append("\n\n".join(filter(None, [heading, prose(value), lines])) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    TARGET.write_text(page())
