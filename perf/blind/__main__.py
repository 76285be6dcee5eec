"""How often the gates flag, mend and misname faults that are drawn at random."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from traceback import print_exc

os.environ.setdefault("OMP_NUM_THREADS", "1")

from perf.blind.examine import Result, examine

SOUND = "healthy", "noisy", "weak"
SEEDS_APART = 100  # each case draws from seeds of its own until its faults cost enough


def one(job: tuple[int, int | str]) -> Result:
    seed, kind = job
    try:
        return next(filter(None, (examine(seed + n, kind) for n in count())))
    except Exception:  # in a campaign, a gate that crashes blocks
        print_exc()
        return Result(f"{seed}: CRASHED", kind, False, 0, 0, blocked=True, wrong=True)


def share(results: list[Result], test) -> str:
    return f"{sum(map(test, results)) / len(results):.0%}"


def report(results: list[Result]) -> None:
    faulty = [each for each in results if each.kind not in SOUND]
    groups = {f"{n} at once": [r for r in faulty if r.kind == n] for n in (1, 2, 3)}
    groups["with a teacher"] = [r for r in faulty if r.taught]
    groups["without"] = [r for r in faulty if not r.taught]
    print(
        "| faults | cases | warned of or blocked | a cause named | blocked | score restored |",
        end="",
    )
    print(" a wrong cause | most rollouts |\n|" + " --- |" * 8)
    for name, own in (groups | {"all": faulty}).items():
        if own:
            tests = "messages", "named", "blocked", "restored", "wrong"
            cells = [share(own, lambda r, test=test: bool(getattr(r, test))) for test in tests]
            most = max(r.rollouts for r in own)
            print(f"| {name} | {len(own)} | {' | '.join(cells)} | {most} |")
    print("\n| policies | cases | mean score | blocked | a fault named | rollouts: median | most |")
    print("|" + " --- |" * 7)
    for kind in SOUND:
        if own := [r for r in results if r.kind == kind]:
            spent, score = sorted(r.rollouts for r in own), sum(r.score for r in own) / len(own)
            counts = sum(r.blocked for r in own), sum(bool(r.named) for r in own)
            cells = kind, len(own), f"{score:.0%}", *counts, spent[len(own) // 2], spent[-1]
            print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faulty", type=int, default=200)
    parser.add_argument("--sound", type=int, default=200)
    parser.add_argument("--first", type=int, default=10_000, help="cases below 1000 were tuned on")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--verbose", action="store_true", help="print each case's messages")
    options = parser.parse_args()
    kinds = [1 + n % 3 for n in range(options.faulty)] + [
        SOUND[n % 3] for n in range(options.sound)
    ]
    jobs, results = [((options.first + n) * SEEDS_APART, k) for n, k in enumerate(kinds)], []
    with ProcessPoolExecutor(options.cores) as pool:
        for result in pool.map(one, jobs):
            results.append(result)
            marks = [m for m in ("blocked", "restored", "wrong") if getattr(result, m)]
            line = f"{result.case} [{result.kind}] {result.twin:.2f} to {result.score:.2f}"
            print(line, *marks, result.rollouts, file=sys.stderr, flush=True)
            for message in result.messages if options.verbose else ():
                print(f"    {message!r}", file=sys.stderr)
    report(results)


if __name__ == "__main__":
    main()
