"""Repairs for a policy that works on normalised numbers, and is served others."""

from collections.abc import Sequence

import numpy as np

from sweepgate.contracts.edit import Editor, Repair
from sweepgate.contracts.linear import Linear
from sweepgate.contracts.native import Array
from sweepgate.contracts.neighbours import state_blocks
from sweepgate.gates._contract.moments import Moments
from sweepgate.gates._training.shipped import Statistics, matching

Kinds = tuple[str, str]  # the normalisation that the model wants, and the one that it gets

LEAST_SPREAD = 1e-3  # of a column that hardly moves


def _maps(statistics: Statistics | None) -> dict[Kinds, tuple[Array, Array]]:
    """The scale and offset that serve a model one normalisation, where its code applies another."""
    if statistics is None:
        return {}
    known = {kind: statistics.scaling(kind) for kind in ("deviation", "range")}
    scalings = {k: (own[0], np.maximum(own[1], LEAST_SPREAD)) for k, own in known.items() if own}
    scalings["none"] = np.zeros(statistics.size), np.ones(statistics.size)
    return {
        (wanted, applied): (spread / theirs, centre - their_centre * spread / theirs)
        for applied, (centre, spread) in reversed(scalings.items())
        for wanted, (their_centre, theirs) in scalings.items()
        if wanted != applied
    }


def of_state(moments: Moments, known: Sequence[Statistics]) -> dict[Kinds, Repair]:
    editor, repairs = moments.editor, dict[Kinds, Repair]()
    for key in moments.keys:
        edit, _ = state_blocks(editor, key, {})
        for kinds, (scale, offset) in _maps(matching(known, key, len(edit.columns))).items():
            change = edit.then(range(len(scale)), scale, offset).written(("state", key))
            repairs[kinds] = editor.merged(repairs.get(kinds, {}), change)
    found: dict[Kinds, Repair] = {}
    for kinds, whole in repairs.items():
        # A policy that is served nonsense may seem to ignore a key, so it is asked only now.
        read = [key for key in {path[1] for path in whole} if moments.heeds(key, whole)]
        if kept := {path: value for path, value in whole.items() if path[1] in read}:
            found[kinds] = kept
    return found


def estimates(moments: Moments) -> list[Statistics]:
    """From the episodes that were replayed."""
    return [Statistics.of(key, moments.values(key, {})) for key in moments.keys]


def of_actions(editor: Editor, shipped: Sequence[Statistics]) -> dict[Kinds, Repair]:
    """The way back. A gripper keeps its sign under a normalisation."""
    space, repairs = editor.conventions.actions, dict[Kinds, Repair]()
    maps = {} if editor.action.layout else _maps(matching(shipped, "action", space.dim))
    for kinds, (scale, offset) in maps.items():
        for part in (part for part in space.parts if part.kind != "gripper" and not part.discrete):
            own = space.columns(part)
            edit = Linear.identity(part.size).then(
                range(part.size), 1 / scale[own], -offset[own] / scale[own]
            )
            change = edit.written(("action", "parts", part.name))
            repairs[kinds] = editor.merged(repairs.get(kinds, {}), change)
    return repairs
