"""Runtimes that are right, wrong, or deadly."""

import threading

import graphdef as gd
from support.dying_passes import aborts_on_relu


def right(graph, feeds):
    return gd.run(graph, feeds, backend="reference")


def with_ops(graph, **changes):
    return graph.with_nodes(node.replace(op=changes[node.op]) for node in graph.node_list if node.op in changes)


def truncates(graph, feeds):
    return right(with_ops(graph, FloorDiv="TruncateDiv"), feeds)


def has_two_faults(graph, feeds):
    return right(with_ops(graph, Floor="Ceil", Sin="Cos"), feeds)


def aborts(graph, feeds):
    return right(aborts_on_relu(graph), feeds)


def hangs(graph, feeds):
    threading.Event().wait()
