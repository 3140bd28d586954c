import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphdef.cli.app import build_parser

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    found = (re.search(r"(?:^|\| )\s*graphdef (.*?)(?: [|>] .*)?$", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests/corpus/exports", tmp_path / "tests/corpus/exports")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, workspace):
    script = "\n".join(blocks(page, "python"))
    if "onnxruntime" in script:
        pytest.importorskip("onnxruntime")
    Path("page.py").write_text(script)
    # In a process of its own, since examples register kernels, passes and backends.
    result = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@each_page
def test_the_commands_parse_and_those_on_our_examples_run(page, workspace):
    for words in commands("".join(blocks(page, "sh"))):
        args = build_parser().parse_args(words)
        if any(word.startswith(("examples/digits", "tests/corpus/")) for word in words):
            assert args.run(args) in (None, 0, 1), words


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", ["tools/generate_op_docs.py", "tools/generate_api_docs.py"])
def test_the_generated_pages_are_current(script):
    generator = runpy.run_path(str(ROOT / script))
    assert generator["TARGET"].read_text() == generator["page"](), f"run {script}"


def test_each_commands_help_has_an_example_that_parses():
    (subparsers,) = build_parser()._subparsers._group_actions
    for name, parser in subparsers.choices.items():
        examples = [words for words in commands(parser.epilog) if words[0] == name]
        assert examples, name
        for words in examples:
            build_parser().parse_args(words)
