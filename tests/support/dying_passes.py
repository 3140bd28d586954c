"""Passes that take their process down."""

import os
import signal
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


def aborts_on_relu(graph):
    for node in graph.node_list:
        if node.op == "Relu":
            os.write(2, f"loading\nF0000 12:00:00 7 kernel.cc:12] Check failed: no kernel for {node.name}\n".encode())
            os.kill(os.getpid(), signal.SIGTERM)
    return graph
