import ast
import graphlib
import subprocess
import sys
import tomllib

import pytest
from support.source import FOLDERS, ROOT, module_name, source

MAY_IMPORT = {
    "ir": {"ir"},
    "parser": {"ir", "parser"},
    "interp": {"ir", "interp"},
    "passes": {"ir", "interp", "passes"},
    "targets": {"ir", "parser", "interp", "passes", "targets"},
}
OPTIONAL = {"distributed", "graphviz", "hypothesis", "ml_dtypes", "PIL", "z3", "google", "tensorflow"}


def imports(folder):
    """Each (file, module) for the modules that a folder imports."""
    for file, tree in source(folder).items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{file} has a relative import"
                yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_layer_imports_only_the_layers_below(folder):
    ours = ((file, module) for file, module in imports(folder) if module.split(".")[0] == "graphdef")
    assert [(f, m) for f, m in ours if m.partition(".")[2].split(".")[0] not in MAY_IMPORT[folder]] == []


@pytest.mark.parametrize("folder", [*MAY_IMPORT, "api"])
def test_the_only_dependencies_are_attrs_numpy_and_the_extras(folder):
    allowed = {*sys.stdlib_module_names, "graphdef", "attrs", "numpy", *OPTIONAL} - {"google", "tensorflow"}
    assert {module.split(".")[0] for _, module in imports(folder)} <= allowed


def test_no_files_import_each_other_in_a_circle():
    """Imports inside a function or for the type checker count too."""
    modules = {module_name(file) for folder in FOLDERS for file in source(folder)}
    needs = {module: set() for module in modules}
    for file, name in (pair for folder in FOLDERS for pair in imports(folder)):
        needs[module_name(file)].add(name if name in modules else name.rpartition(".")[0])
    graphlib.TopologicalSorter(needs).prepare()


def test_the_main_job_needs_no_extra():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({sorted(OPTIONAL)}))
import graphdef as gd
graph = gd.load({str(ROOT / "examples/digits.pb")!r})
assert gd.testing.compare(graph, gd.optimize(graph), samples=2).ok
text = 'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ dtype: DT_BFLOAT16 half_val: 1 }} }} }} '
half = gd.loads(text + 'attr {{ key: "dtype" value {{ type: DT_BFLOAT16 }} }} }}')
assert gd.loads(gd.dumps(gd.optimize(half), binary=True)) == half
try:
    gd.run(half)
except gd.GraphError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "graphdef[bfloat16]" in result.stdout, result.stderr


def test_fuzzing_on_other_workers_needs_no_hypothesis():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert not any("hypothesis" in requirement for requirement in extras["dask"])
    assert [file for file, module in imports("api") if module.startswith("graphdef.testing.strategies")] == []
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
sys.modules["hypothesis"] = None
from graphdef import passes, testing
assert testing.check_pass(passes.sort_nodes, examples=2, executor=ThreadPoolExecutor(1)).examples == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)
