"""How fast the sweep is, beside the stock loops, vla-eval and the floor. See perf/README.md."""

import argparse
import os
import sys

# One core a side. It has to be said before numpy and Mesa are loaded.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", LP_NUM_THREADS="0")


def main() -> None:
    from perf.speed import comparisons, jobs

    drawn = {"calvin": comparisons.WORKLOADS["calvin"], "libero": comparisons.WORKLOADS["libero"]}
    rows = {
        **{
            name: lambda workload=workload: comparisons.run(
                workload, given.steps, not given.no_vla_eval
            )
            for name, workload in comparisons.WORKLOADS.items()
        },
        **{
            f"{name}-memory": lambda r=workload: jobs.memory(r.benchmark, r.cameras, given.episodes)
            for name, workload in drawn.items()
        },
        "lift-memory": lambda: jobs.memory("robosuite", ["agentview"], given.episodes),
        "shared-model": lambda: jobs.shared_model(given.torch_python),
    }
    rows = {"two-cores": jobs.scaling, **rows}  # first, while the machine is idle
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=rows, default=list(rows), metavar="ROW")
    parser.add_argument("--steps", type=int, help="at most, of an episode in a comparison; from 16")
    parser.add_argument("--episodes", type=int, default=1000, help="of a memory row")
    parser.add_argument("--no-vla-eval", action="store_true", help="its adapters need torch")
    parser.add_argument("--torch-python", default=sys.executable, help="for shared-model")
    parser.epilog = f"rows: {', '.join(rows)}"
    given = parser.parse_args()
    if given.steps is not None and given.steps < 2 * comparisons.CHUNK:
        parser.error("--steps: an episode needs two chunks, so give 16 or more")
    if "LIBERO_ASSETS" not in os.environ and any("libero" in name for name in given.only):
        parser.error("set $LIBERO_ASSETS to the folder of LIBERO's assets")
    for name in given.only:
        print(name, flush=True)
        for line in rows[name]():
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
