"""Try every job on damaged graphs, under a cap on memory and time, and list what is not a GraphError.

Usage: python tools/fuzz_damaged.py FIRST_SEED COUNT [JOB...]
"""

import resource
import signal
import sys
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.damage import JOBS, damaged, survives

MEMORY_BYTES = 4 << 30
CPU_SECONDS = 5


class TooSlow(BaseException):
    """No Exception, so that nothing on the way can turn it into a GraphError."""


def give_up(*args):
    raise TooSlow


def main(first, count, jobs):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, give_up)
    warnings.simplefilter("error", RuntimeWarning)
    faults, graphs = defaultdict(list), 0
    for seed in range(first, first + count):
        sample = damaged(seed)
        graphs += sample is not None
        for job in jobs if sample else ():
            try:
                signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
                survives(job, *sample)
            except (Exception, TooSlow) as error:
                ours = [
                    frame for frame in traceback.extract_tb(error.__traceback__) if "packages" not in frame.filename
                ]
                frame = ours[-2 if isinstance(error, TooSlow) else -1]
                faults[type(error).__name__, frame.filename, frame.lineno].append((seed, job, str(error)[:100]))
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
    for (kind, file, line), found in sorted(faults.items(), key=lambda item: item[0][1:]):
        print(f"{file}:{line}: {kind}, {len(found)} times, first {found[0]}")
    print(f"{graphs:,} damaged graphs, {len(jobs)} jobs, {len(faults)} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or list(JOBS)))
