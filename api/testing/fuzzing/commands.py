"""Other people's passes: a command line, or a function named by its module."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.importing import import_named
from graphdef.parser import load, save
from graphdef.passes.registry import Pass, find_pass
from graphdef.passes.rewriting.rules import Rule
from graphdef.testing.fuzzing.rule_passes import as_passes

_SHOWN_OUTPUT_BYTES = 1500


@attrs.frozen
class CommandPass:
    """A command such as "tool {in} {out}" as a pass. It is split like a shell's, but no shell runs it.

    `{in}` and `{out}` stand for binary GraphDef files; `{in.pbtxt}` and `{out.pbtxt}` for text ones. `{inputs}`,
    `{outputs}` and `{init}` stand for the names of the interface, with commas between them.
    """

    command: str
    timeout: float = attrs.field(default=60, kw_only=True)

    def __attrs_post_init__(self) -> None:
        check_command(self.command, "in", "out")

    def __str__(self) -> str:
        return self.command

    def __call__(self, graph: Graph) -> Graph:
        with tempfile.TemporaryDirectory(prefix="graphdef-") as folder:
            code, printed = run_command(self.command, graph, Path(folder), self.timeout)
            result = Path(folder, "out.pbtxt" if "{out.pbtxt}" in self.command else "out.pb")
            if code is None:
                raise GraphError(f"the command took more than {self.timeout:g} seconds")
            if code or not result.exists():
                what = f"ended with code {code}" if code else "wrote no graph"
                raise GraphError(f"the command {what}{': ' if printed else ''}{printed[-_SHOWN_OUTPUT_BYTES:]}")
            return load(result).replace(declared_inputs=None, declared_outputs=None, declared_init=None, source="")


def check_command(command: str, *files: str) -> None:
    """Refuse a command that cannot work, so that its failure is not taken for a finding."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise GraphError(f"the command cannot be split into words: {error}") from None
    for name in files:
        if f"{{{name}}}" not in command and f"{{{name}.pbtxt}}" not in command:
            raise GraphError(f"the command must have {{{name}}} where it takes the path of a graph")
    if shutil.which(words[0]) is None:
        raise GraphError(f"there is no program {words[0]!r} to run")


def run_command(command: str, graph: Graph, folder: Path, timeout: float) -> tuple[int | None, str]:
    """The exit code, or None if the time ran out, and all that was printed."""
    fields = {"inputs": graph.inputs.values(), "outputs": graph.outputs.values(), "init": graph.init}
    values = {key: ",".join(names) for key, names in fields.items()}
    for key, file in ("in", "in.pb"), ("in.pbtxt", "in.pbtxt"), ("out", "out.pb"), ("out.pbtxt", "out.pbtxt"):
        values[key] = str(folder / file)
        if key.startswith("in") and f"{{{key}}}" in command:
            save(graph, folder / file)
    words = [_filled(word, values) for word in shlex.split(command)]
    with tempfile.TemporaryFile() as log:
        code = _run(words, log.fileno(), timeout)
        log.seek(0)
        return code, log.read().decode(errors="replace").strip()


def _filled(word: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{([a-z.]+)\}", lambda match: values.get(match[1], match[0]), word)


def _run(words: list[str], log: int, timeout: float) -> int | None:
    # A session of its own lets the command's children be stopped with it.
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True) as process:
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()


def import_pass(name: str) -> Pass:
    """The one pass that `import_passes` finds. A list of rules is one."""
    passes = as_passes(import_passes(name))
    if len(passes) > 1:
        raise GraphError(f"{name!r} is a list of passes, not one")
    return passes[0]


def import_passes(name: str) -> list[Pass | Rule]:
    """The function, the rule or the list of them that "module:name" names, in this folder too; or a registered pass."""
    if ":" not in name:
        return [find_pass(name)]
    try:
        found = import_named(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise GraphError(f"{name!r} cannot be imported: {error}") from None
    items = list(found) if isinstance(found, list | tuple) else [found]
    if not items or not all(callable(item) or isinstance(item, Rule) for item in items):
        raise GraphError(f"{name!r} is not a function, a rule or a list of them")
    return items
