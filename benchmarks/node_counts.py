"""How many nodes `optimize` leaves of the test programs, beside the counts that were recorded from Grappler.

Usage: python benchmarks/node_counts.py
"""

import sys
from pathlib import Path

import graphdef as gd

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.corpus import cases, graph_of

NOT_COUNTED = {"Const", "Placeholder", "NoOp"}


def count(graph):
    return sum(node.op not in NOT_COUNTED for part in (graph, *graph.functions.values()) for node in part.node_list)


def main():
    counted = [case for case in cases("programs", "traps") if "grappler" in case and case["expect"] != "error"]
    before, grappler = (sum(case["grappler"][key] for case in counted) for key in ("before", "after"))
    left = sum(count(gd.optimize(graph_of(case))) for case in counted)
    print(f"{len(counted)} programs, {before:,} nodes: graphdef leaves {left:,}, Grappler {grappler:,}")


if __name__ == "__main__":
    main()
