import ast
from collections import defaultdict

from support.source import FOLDERS, module_name, source

from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import EVERY_TRAIT

MOST_LISTS_OF_OPS = 40


def statements(folders, kinds):
    files = (pair for folder in folders for pair in source(folder).items())
    return [(module_name(file), node) for file, tree in files for node in tree.body if isinstance(node, kinds)]


def listed_ops(assignment):
    """The ops that a constant spells out, unless it is a table from each to something of its own."""
    parts = list(ast.walk(assignment))
    if any(isinstance(part, ast.Dict | ast.DictComp) for part in parts):
        return set()
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    return {word for text in texts for word in text.replace("|", " ").split() if op_signature(word)}


def test_few_lists_of_ops_stand_outside_the_ir_and_none_is_a_copy():
    constants = statements(set(FOLDERS) - {"ir"}, ast.Assign | ast.AnnAssign)
    lists = {f"{module}:{node.lineno}": ops for module, node in constants if len(ops := listed_ops(node)) >= 3}
    assert len(lists) <= MOST_LISTS_OF_OPS, list(lists)
    known = [*EVERY_TRAIT, *lists.values()]
    assert [place for place, ops in lists.items() if known.count(ops) > 1] == []


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, node in statements(FOLDERS, ast.ClassDef):
        homes[node.name.lstrip("_")].append(module)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
