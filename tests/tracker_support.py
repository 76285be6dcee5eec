"""Reading back what the trackers' clients have written."""

import json
import struct
from pathlib import Path


def offline_wandb(monkeypatch):
    home = Path.cwd().parent / "wandb-home"
    settings = {"MODE": "offline", "ERROR_REPORTING": "false"}
    for name, value in (
        settings | {f"{kind}_DIR": home for kind in ("CACHE", "CONFIG", "DATA")}
    ).items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))


def tensorboard_events(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    return EventAccumulator(str(folder), {"scalars": 0, "tensors": 0, "images": 0}).Reload()


def tensorboard_curve(folder, tag):
    events = tensorboard_events(folder).Scalars(tag)
    assert len({event.step for event in events}) == len(events)
    return {event.step: event.value for event in events}


def wandb_history(folder):
    """Of the one offline run, a LevelDB log: blocks of 32 KiB, with records in parts."""
    from wandb.proto.wandb_internal_pb2 import Record

    [file] = Path(folder).glob("wandb/offline-run-*/*.wandb")
    data, place, parts, rows = file.read_bytes(), 7, b"", []
    while place + 7 <= len(data):
        if (left := -place % 32768) in range(1, 7):
            place += left
            continue
        length, kind = struct.unpack_from("<HB", data, place + 4)
        parts, place = parts + data[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):
            items, parts = Record.FromString(parts).history.item, b""
            rows.append({i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items})
    return list(filter(None, rows))
