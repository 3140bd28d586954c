from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphdef.cli.options import Commands, add_command, load_graph
from graphdef.cli.terminal import say, status_line
from graphdef.ir.errors import GraphError
from graphdef.ir.extras import import_extra

if TYPE_CHECKING:
    from graphdef.passes.registry import Pass
    from graphdef.passes.rewriting.rules import Rule
    from graphdef.testing.fuzzing.reports import PassReport


def add_parser(commands: Commands) -> None:
    parser = add_command(
        commands,
        "fuzz",
        fuzz,
        summary="try a pass or a runtime on many graphs, and shrink one on which it is wrong",
        example="graphdef fuzz --pass my_module:my_pass --examples 5000 --save findings\n"
        "graphdef fuzz --pass my_module:my_rules --graph model.pb --may-change rounding\n"
        "graphdef fuzz --runtime my_module:run --worker --keep-going --seconds 600 --known known.txt\n"
        "graphdef fuzz --command 'my-optimiser {in} {out}' --jobs 8",
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "--pass",
        dest="passes",
        action="append",
        metavar="PASS",
        help="module:name of a function, a rule or a list of them, or a built-in pass (repeat for a pipeline)",
    )
    what.add_argument("--command", help="a program that reads the graph in {in} and writes one to {out}")
    what.add_argument(
        "--runtime", metavar="FUNCTION", help="module:name of a function that runs a graph on feeds and gives a dict"
    )
    parser.add_argument(
        "--graph", dest="graphs", action="append", metavar="FILE", help="an example to mutate (repeat for more)"
    )
    parser.add_argument(
        "--may-change", metavar="WHAT,WHAT,...", help="any of signed_zeros, non_finite, rounding and reassociation"
    )
    parser.add_argument("--worker", action="store_true", help="use a second process, whose crash or hang is a fault")
    parser.add_argument(
        "--timeout", type=float, default=60, metavar="SECONDS", help="for each run of the command, or in the worker"
    )
    parser.add_argument(
        "--examples", type=int, metavar="N", help="how many graphs to try (default: 1000, unless --seconds is given)"
    )
    parser.add_argument("--seconds", type=float, metavar="N", help="stop after this long")
    parser.add_argument("--seed", type=int, default=0, help="which graphs to try (default: 0)")
    parser.add_argument("--ops", metavar="OP,OP,...", help="generate only these ops")
    strictness = parser.add_mutually_exclusive_group()
    strictness.add_argument("--exact", action="store_true", help="allow no other rounding, even in convolutions")
    strictness.add_argument("--tolerant", action="store_true", help="allow other rounding anywhere")
    parser.add_argument("--keep-going", action="store_true", help="go on after a fault, and show each new cause")
    parser.add_argument("--known", type=Path, metavar="FILE", help="skip the causes in this file, one on each line")
    parser.add_argument("--shrink-attempts", type=int, metavar="N", help="how many smaller graphs to try for a fault")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write a folder in here that replays each fault")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help="use this many processes")
    where.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler")


def fuzz(args: argparse.Namespace) -> int:
    import attrs

    from graphdef.testing.fuzzing.checking import (
        COSTLY_SHRINK_ATTEMPTS,
        SHRINK_ATTEMPTS,
        make_runtime_trial,
        make_trial,
        search,
    )
    from graphdef.testing.fuzzing.contracts import Contract
    from graphdef.testing.fuzzing.isolation import Isolation
    from graphdef.testing.fuzzing.origins import Origins
    from graphdef.testing.fuzzing.reports import summary
    from graphdef.testing.fuzzing.trials import Trial

    attempts = SHRINK_ATTEMPTS if args.passes else COSTLY_SHRINK_ATTEMPTS
    attempts = attempts if args.shrink_attempts is None else args.shrink_attempts
    contract = Contract.of(
        args.may_change.split(",") if args.may_change else (), exact=args.exact, tolerant=args.tolerant
    )
    graphs = args.graphs and [load_graph(path, args) for path in args.graphs]
    origins = Origins.of(args.seed, args.ops and args.ops.split(","), graphs)
    trial = (
        make_runtime_trial(_runtime(args.runtime), contract, origins, attempts)
        if args.runtime is not None
        else make_trial(_passes(args), contract, origins, attempts)
    )
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)  # Better to fail now than after the search.
    if args.worker:
        if args.scheduler:
            raise GraphError("--worker cannot go with --scheduler, whose workers may not start processes")
        trial = attrs.evolve(trial, isolation=Isolation(args.timeout))
    goal = f" of {args.examples:,}" if args.examples else " examples"
    with _executor(args) as executor, status_line() as show:
        report = search(
            trial,
            origins,
            executor,
            examples=args.examples,
            seconds=args.seconds,
            keep_going=args.keep_going,
            known=args.known,
            on_progress=lambda tally: show(f"{tally.examples:,}{goal}"),
            on_finding=lambda finding: _announce(finding, args.save),
        )
    if report.status != "wrong" or args.keep_going:
        say(summary(report))
    # Generated graphs need not hold anything for a pass to do. An example or a pattern does.
    had_no_work = isinstance(trial, Trial) and not (report.changed or origins.graphs or trial.rules)
    return 1 if report.status == "wrong" else 0 if report.status == "held" or had_no_work else 2


def _passes(args: argparse.Namespace) -> list[Pass | Rule]:
    from graphdef.testing.fuzzing.commands import CommandPass, import_passes

    if args.command is not None:
        return [CommandPass(args.command, timeout=args.timeout)]
    return [each for name in args.passes for each in import_passes(name)]


def _runtime(name: str) -> Any:
    from graphdef.testing.fuzzing.commands import import_pass

    if ":" not in name:
        raise GraphError(f"a runtime is named as module:function, not as {name!r}")
    return import_pass(name)


@contextmanager
def _executor(args: argparse.Namespace) -> Iterator[Executor | None]:
    from graphdef.testing.fuzzing.workers import process_pool

    if args.scheduler:
        distributed = import_extra("distributed", extra="dask", purpose="--scheduler")
        try:
            client = distributed.Client(args.scheduler)
        except ValueError as error:
            raise GraphError(f"{args.scheduler!r} is not the address of a scheduler: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif args.jobs is not None:
        if args.jobs < 1:
            raise GraphError(f"--jobs must be at least 1, not {args.jobs}")
        with process_pool(args.jobs) as pool:
            yield pool
    else:
        yield None


def _announce(report: PassReport, parent: Path | None) -> None:
    if sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    say(str(report))
    if parent is not None:
        folder = next(path for number in count(1) if not (path := parent / f"fault_{number}").exists())
        say(f"Saved in {report.write(folder)}; pytest replays it.")
    print(flush=True)
