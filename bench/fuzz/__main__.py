"""Feeds changed input to every parser that Terret has, and names each case that breaks a promise."""

import argparse
import signal
import sys
import time
import traceback
from itertools import count

from bench.fuzz.targets import TARGETS, run_case

_SLOW_SECONDS = 3


class _TooSlow(BaseException):
    """Not an `Exception`, which the engine would pass over."""


def _interrupt(*_: object) -> None:
    raise _TooSlow(f"one case took over {_SLOW_SECONDS} s of CPU")


def _fuzz(target: str, seed: int, seconds: float) -> int:
    """Prints the first case to fail at each place, and gives the number of places."""
    places, end = set(), time.process_time() + seconds
    for number in count(1):
        name = f"{target}/{seed}/{number}"
        signal.setitimer(signal.ITIMER_PROF, _SLOW_SECONDS)
        try:
            run_case(name)
        except (Exception, _TooSlow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (place := f"{frame.filename}:{frame.lineno}") not in places:
                places.add(place)
                print(f"FAILED {name} at {place}: {error!a:.200}")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() > end:
            break
    print(f"{target}: {number:,} cases, {len(places)} findings", flush=True)
    return len(places)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.fuzz", description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="CPU time, shared by the targets (default: 60)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS), metavar="TARGET")
    parser.add_argument("--case", help="run one case again by its printed name, and show its traceback")
    options = parser.parse_args()
    if options.case:
        run_case(options.case)
        return 0
    signal.signal(signal.SIGPROF, _interrupt)
    return int(sum(_fuzz(target, options.seed, options.seconds / len(options.only)) for target in options.only) > 0)


if __name__ == "__main__":
    sys.exit(main())
