import codecs
import pickle
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.file_graphs import graphs

import graphdef as gd
from graphdef import passes
from graphdef.ir import Tensor

T = 'attr { key: "T" value { type: DT_FLOAT } }'
TYPED = f"""# The header.

# About x.
node {{ name: 'x', op: 'Placeholder', attr <key: "dtype" value: <type: 1>> }}  # After x.

# ---- A section ----

# About a.
node {{  # Opens a.
    op: "Relu"  # Why Relu.
    name: "a"
    device: ""
    # Its input.
    input: "x:0"
    {T}
    # Closes a.
}}
# About b.
node {{ name: "b" op: "twice" input: ["a"] }}
# About y.
node {{ name: "y" op: "Identity" input: "b" {T} }}
library {{
  # About twice.
  function {{
    signature {{ name: "twice" input_arg {{ name: "v" type: DT_FLOAT }} output_arg {{ name: "w" type: DT_FLOAT }} }}
    # About sum.
    node_def {{ name: "sum" op: "AddV2" input: ["v", "v"] {T} }}
    ret {{ key: "w" value: "sum:z:0" }}
  }}
}}
versions {{ producer: 0x100 }}
# The footer."""
GRAPH = gd.loads(TYPED)


def comments(text):
    return re.findall(r"(?m)(?:^|\s)(# .*)", text)


@pytest.fixture
def saved(tmp_path):
    def save(graph, **options):
        gd.save(graph, tmp_path / "a.pbtxt", **options)
        return (tmp_path / "a.pbtxt").read_bytes().decode()

    return save


def changed(graph, name_, **fields):
    return graph.with_nodes([graph.nodes[name_].replace(**fields)])


def node_below(text, comment):
    return re.search(r"""name: ["'](.*?)["']""", text[text.index(comment) :])[1]


ENCODED = {
    "utf-8": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 5).encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32-le": lambda text: text.encode("utf-32-le"),
    "latin-1": lambda text: text.replace("header", "caf\xe9").encode("latin-1"),
}


@pytest.mark.parametrize("encode", ENCODED.values(), ids=ENCODED)
def test_a_file_comes_back_in_its_own_encoding(encode, tmp_path):
    graph, path = gd.loads(encode(TYPED)), tmp_path / "a.pbtxt"
    gd.save(graph, path, keep_layout=True)
    assert path.read_bytes() == encode(TYPED)
    gd.save(changed(graph, "a", op="Tanh"), path, keep_layout=True)
    assert path.read_bytes() == encode(TYPED.replace('"Relu"', '"Tanh"'))


@pytest.mark.parametrize("text", ["", "\n", "# Only this", "\ufeffnode{}", "# \ud800\nnode{}", "node{};\r\n\r\n"])
def test_an_odd_text_comes_back_and_takes_a_node(text):
    graph = gd.loads(text)
    assert gd.dumps(graph, keep_layout=True) == text
    grown = graph.with_nodes([gd.Node("n", "NoOp")])
    written = gd.dumps(grown, keep_layout=True)
    assert written.startswith(text.strip()) and gd.loads(written).node_list == grown.node_list


@pytest.mark.parametrize(
    ("edit", "before", "after"),
    [
        (lambda g: changed(g, "a", device="d"), 'device: ""', 'device: "d"'),
        (lambda g: changed(g, "y", device="d"), 'input: "b" ', 'input: "b" device: "d" '),
        (lambda g: changed(g, "b", control_inputs=["x"]), '["a"]', '["a", "^x"]'),
        (lambda g: changed(g, "b", inputs=["x", "a"]), '["a"]', '["x", "a"]'),
        (lambda g: changed(g, "b", inputs=[]), '["a"]', "[]"),
        (lambda g: changed(g, "y", attrs={}), f'"b" {T}', '"b"'),
        (lambda g: changed(g, "a", attrs={}), f"    {T}\n", ""),
        (lambda g: changed(g, "x", attrs={"dtype": gd.ir.DType.int32}), "type: 1", "type: DT_INT32"),
        (lambda g: g.without_nodes(["b"]), '# About b.\nnode { name: "b" op: "twice" input: ["a"] }\n', ""),
        (lambda g: g.with_nodes([gd.Node("n", "NoOp")]), "library", 'node { name: "n" op: "NoOp" }\nlibrary'),
    ],
)
def test_an_edit_changes_only_its_own_text(edit, before, after):
    assert gd.dumps(edit(GRAPH), keep_layout=True) == TYPED.replace(before, after)


def test_new_lines_end_as_the_others_do():
    graph = gd.loads('node {\r\n\tname: "a"\r\n}\r\n')
    assert gd.dumps(changed(graph, "a", op="B"), keep_layout=True) == 'node {\r\n\tname: "a"\r\n\top: "B"\r\n}\r\n'


def test_one_number_of_a_tensor_changes_alone():
    text = 'node { name: "c" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: [1f, 2e0, .5] } } } }'
    graph = gd.loads(text)
    value = gd.loads(text.replace("2e0", "7")).nodes["c"].attrs["value"]
    assert isinstance(value, Tensor)
    assert gd.dumps(changed(graph, "c", attrs={"value": value}), keep_layout=True) == text.replace("2e0", "7.0")


def test_save_keeps_every_comment_in_protobufs_layout(saved):
    text = saved(GRAPH)
    assert sorted(comments(text)) == sorted(comments(TYPED))
    assert re.sub(r"(?m)^ *(#.*)?\n|  #.*", "", text) == gd.dumps(GRAPH)
    assert '  op: "Relu"  # Why Relu.\n  # Its input.\n  input: "x:0"\n' in text
    assert saved(gd.loads(text)) == text


def test_comments_do_not_change_equality_hashing_or_dumps():
    plain = gd.loads(gd.dumps(GRAPH))
    assert "#" not in gd.dumps(GRAPH) and plain == GRAPH and hash(plain) == hash(GRAPH)


def test_a_pickled_graph_keeps_its_layout():
    graph = pickle.loads(pickle.dumps(changed(GRAPH, "a", op="Tanh")))
    assert gd.dumps(graph, keep_layout=True) == TYPED.replace('"Relu"', '"Tanh"')


@pytest.mark.parametrize("keep_layout", [False, True])
class TestCommentsFollowTheirNodes:
    def test_when_two_swap_names(self, saved, keep_layout):
        text = saved(passes.rename_nodes(GRAPH, {"a": "b", "b": "a"}), keep_layout=keep_layout)
        assert (node_below(text, "About a"), node_below(text, "About b")) == ("b", "a")

    def test_when_they_are_reordered(self, saved, keep_layout):
        text = saved(GRAPH.replace(node_list=GRAPH.node_list[::-1]), keep_layout=keep_layout)
        assert text.startswith("# The header.") and list(gd.loads(text).nodes) == list("ybax")
        assert [node_below(text, f"About {name}") for name in "xaby"] == list("xaby")

    def test_when_their_function_is_renamed(self, saved, keep_layout):
        text = saved(passes.rename_functions(GRAPH, {"twice": "double"}), keep_layout=keep_layout)
        assert (node_below(text, "About twice"), node_below(text, "About sum")) == ("double", "sum")

    def test_when_they_are_inlined_and_take_an_outputs_name(self, saved, keep_layout):
        text = saved(gd.optimize(GRAPH), keep_layout=keep_layout)
        assert gd.loads(text).nodes["y"].op == "AddV2" and "About twice" not in text
        assert (node_below(text, "About sum"), node_below(text, "About y")) == ("y", "y")

    def test_when_they_come_from_another_file(self, saved, keep_layout):
        guest = gd.loads('node { name: "g" }\n# About h.\nnode { name: "h" }')
        assert node_below(saved(GRAPH.with_nodes([guest.nodes["h"]]), keep_layout=keep_layout), "About h") == "h"

    def test_when_they_are_removed_but_headers_stay(self, saved, keep_layout):
        text = saved(GRAPH.without_nodes(["x", "a"]), keep_layout=keep_layout)
        assert comments(text)[:3] == ["# The header.", "# ---- A section ----", "# About b."]
        text = saved(gd.loads('# Mine.\nnode { name: "a" }\nnode {}').without_nodes(["a"]), keep_layout=keep_layout)
        assert text.startswith("# Mine.\n")

    def test_out_of_a_meta_graph(self, saved, keep_layout):
        graph = gd.loads('# Header.\ngraph_def {\n# About a.\nnode { name: "a" } }')
        assert saved(graph, keep_layout=keep_layout) == '# Header.\n# About a.\nnode {\n  name: "a"\n}\n'


def test_a_hash_in_a_string_is_no_comment(saved):
    graph = gd.loads(r"""node { name: "a\"#b" op: '#"' }""")
    assert saved(graph) == gd.dumps(graph)


def test_a_comment_stays_one_line_for_any_reader(saved):
    text = saved(gd.loads('# a\rnode { name: "b" }\u2028node {}\nnode { name: "a" }'))
    assert list(gd.loads("\n".join(text.splitlines())).nodes) == ["a"]


def retyped(text, rng):
    """Protobuf's text with other spacing, brackets and separators, with lists, and with numbered comments."""
    numbers = iter(range(10**6))

    def gap():
        return rng.choice([" ", " ", "\n", "\n\n  ", f" # c{next(numbers)}.\n", f"\n# c{next(numbers)}. }}'\n\n"])

    def block(lines):
        fields = []
        for line in lines:
            if line.strip() == "}":
                break
            name, _, value = line.strip().partition(" ")
            if value == "{":
                opener, closer = rng.choice(["{}", "<>"])
                value = opener + gap() + block(lines) + closer
            name = name.rstrip(":")
            if name in ("node", "input", "node_def", "function", "dim", "float_val") and rng.random() < 0.5:
                if fields and fields[-1][0] == name and fields[-1][1].endswith("]"):
                    value = fields.pop()[1][:-1] + "," + gap() + value + "]"
                else:
                    value = "[" + gap() + value + gap() + "]"
            fields.append((name, value))
        return "".join(f"{name}:{gap()}{value}{rng.choice(['', ',', gap() + ';'])}{gap()}" for name, value in fields)

    return gap() + block(iter(text.split("\n")[:-1]))


@settings(max_examples=40)
@given(graphs(unknown_fields=False), graphs(unknown_fields=False), st.integers(0, 2**32))
def test_any_edit_of_any_text_reads_back_as_the_edited_graph(tmp_path_factory, first, second, seed):
    rng, path = random.Random(seed), tmp_path_factory.getbasetemp() / "edited.pbtxt"
    typed = retyped(gd.dumps(first), rng)
    old, other = gd.loads(typed), gd.loads(retyped(gd.dumps(second), rng))
    assert gd.dumps(old, keep_layout=True) == typed
    gd.save(old, path)
    assert all(comment in path.read_text("utf-8") for comment in re.findall(r"# c\d+\.", typed))
    nodes = [node for node in (*old.node_list, *other.node_list) if rng.random() < 0.8]
    for index, donor in enumerate(rng.sample(nodes, len(nodes))):
        fields = rng.sample(["name", "op", "inputs", "control_inputs", "device", "attrs", "extras"], rng.randrange(4))
        nodes[index] = nodes[index].replace(**{name: getattr(donor, name) for name in fields})
    if rng.random() < 0.5:
        rng.shuffle(nodes)
    edited = gd.Graph(nodes, rng.choice([old, other]).library, other.versions, other.extras, origin=old.origin)
    for keep_layout in False, True:
        gd.save(edited, path, keep_layout=keep_layout)
        assert gd.dumps(gd.load(path)) == gd.dumps(edited)
