"""Weights & Biases. Each series has a step of its own, so a training run's steps are untouched."""

import json
import os
import shutil
import sys
import uuid
from pathlib import Path
from typing import Any

import wandb

from sweepgate.base.digests import digest_of
from sweepgate.base.files import write_text
from sweepgate.base.manifest import Manifest, read_manifest
from sweepgate.report.trackers import FOLDER
from sweepgate.report.trackers.points import Point, points_of, title_of
from sweepgate.run.places import names_of

CONNECT_SECONDS = 20
COLUMNS = ["checkpoint", "step", "gate", "verdict", "message"]


def main(results: Path) -> None:
    manifest, path = read_manifest(results), results / FOLDER / "wandb.json"
    settings = manifest["campaign"]["trackers"]["wandb"]
    state = json.loads(path.read_bytes()) if path.exists() else {}
    if state.get("settings") != settings:
        state = {"settings": settings, "id": settings["run"] or uuid.uuid4().hex[:8], "sent": {}}
        write_text(path, json.dumps(state))
    everything = points_of(results, manifest)
    ours = "/".join(["sweepgate", *names_of(results)[1:]])
    with _open(results, manifest, state["id"]) as run:
        # An offline run cannot be resumed, so each holds everything, and replaces the last.
        offline, sent = run.settings.mode == "offline", {}
        before = {} if offline or state.get("offline") else state["sent"]
        for series, points in everything.items():
            prefix = f"{ours}/{series}"
            run.define_metric(f"{prefix}/*", step_metric=f"{prefix}/step")
            for point in points:
                key = sent[point.checkpoint] = digest_of(
                    point.scalars, list(map(str, point.videos))
                )
                if before.get(point.checkpoint) != key:
                    run.log({f"{prefix}/{name}": value for name, value in _row(point).items()})
        rows = [
            row for points in everything.values() for point in points for row in _verdicts(point)
        ]
        run.log({f"{ours}/gates": wandb.Table(columns=[*COLUMNS], data=rows)})
        run.summary[f"{ours}/best"] = ", ".join(manifest["best"])
        folder = Path(run.dir).parent
    if (last := state.get("offline")) and offline and last != str(folder):
        shutil.rmtree(last, ignore_errors=True)
    write_text(path, json.dumps(state | {"sent": sent, "offline": offline and str(folder)}))


def _open(results: Path, manifest: Manifest, identifier: str) -> wandb.Run:
    named = manifest["campaign"]["trackers"]["wandb"]
    own: dict[str, Any] = {"init_timeout": CONNECT_SECONDS, "console": "off", "save_code": False}
    own |= {"x_disable_stats": True, "x_disable_meta": True}
    if not named["run"]:
        own |= {"run_name": title_of(results), "run_job_type": "evaluation", "resume": "allow"}
    elif wandb.setup().settings.mode == "online":  # the trainer is still writing to it
        own |= {"mode": "shared", "x_primary": False, "x_update_finish_state": False}
    return wandb.init(
        id=identifier,
        project=named["project"] or os.environ.get("WANDB_PROJECT") or "sweepgate",
        entity=named["entity"],
        dir=os.environ.get("WANDB_DIR") or results,
        settings=wandb.Settings(**own),
    )


def _row(point: Point) -> dict[str, Any]:
    row: dict[str, Any] = {"step": point.step, **point.scalars}
    if point.videos:
        row["failures"] = [wandb.Video(str(video), format="mp4") for video in point.videos]
    return row


def _verdicts(point: Point) -> list[list[Any]]:
    said = {finding.gate: finding.message for finding in reversed(point.findings)}
    return [
        [point.checkpoint, point.step, gate, verdict, said.get(gate, "")]
        for gate, verdict in point.verdicts.items()
    ]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
