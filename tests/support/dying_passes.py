"""Passes that take their process down."""

import os
from pathlib import Path

from support.wrong_passes import matmul_loses_transpose_a


def dies_once_and_is_wrong(marker, graph):
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return matmul_loses_transpose_a(graph)
    os._exit(1)


def dies_on_relu(graph):
    if any(node.op == "Relu" for node in graph.node_list):
        os._exit(1)
    return graph
