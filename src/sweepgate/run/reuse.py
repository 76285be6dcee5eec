"""Choosing the history under which each checkpoint's work is filed: a stored one, if it holds."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from os import devnull
from pathlib import Path

from sweepgate.campaign.model import Campaign, Checkpoint
from sweepgate.contracts.resolve import resolve
from sweepgate.policies.hosting import open_policy, running_server
from sweepgate.policies.servers.settings import read_server
from sweepgate.rollout.probe import PolicyProbe
from sweepgate.rollout.workers import Lost, Workers
from sweepgate.run.answers import Answers, answer_of
from sweepgate.run.description import open_adapter
from sweepgate.run.histories import History, in_brief
from sweepgate.run.inputs import Present

SERVER_SECONDS = 120  # for one answer of a running server, which the head process waits for
NAME_IT = "set options.version to use stored episodes for as long as it stays the same"


@dataclass(frozen=True)
class Choice:
    history: History | None  # None: no stored work holds
    reason: str | None = None  # why the newest does not


def choose(candidates: list[History], objections: Callable[[History], list[str]]) -> Choice:
    """The first that holds. An edit that is undone thus brings its results back."""
    reason = None
    for history in candidates:
        if not (found := objections(history)):
            return Choice(history)
        reason = reason or in_brief(found)
    return Choice(None, reason)


def choose_all(
    results: Path, digests: Mapping[str, str], objections: Callable[[str, History], list[str]]
) -> dict[str, Choice]:
    """A checkpoint's own histories first; then one that a renamed checkpoint has left."""
    stored: dict[str, list[History]] = {}
    for history in History.newest_first(results):
        stored.setdefault(history.folder.name.partition("-")[0], []).append(history)
    choices = {}
    for name, digest in digests.items():
        own = [history for history in stored.get(digest, ()) if history.folder.parent.name == name]
        choices[name] = choose(own, partial(objections, name))
    for name, digest in digests.items():
        if choices[name].history is None:
            taken = {choice.history for choice in choices.values()}
            left = [
                history
                for history in stored.get(digest, ())
                if history not in taken and digests.get(history.folder.parent.name) != digest
            ]
            other = choose(left, partial(objections, name))
            choices[name] = Choice(other.history, choices[name].reason or other.reason)
    return choices


def model_objections(
    campaign: Campaign,
    name: str,
    history: History,
    present: Present,
    answers: Path,
) -> list[str]:
    """No model is loaded for this. A server that is running is asked its stored questions."""
    if found := list(history.objections(present)):
        return found
    checkpoint = campaign.checkpoints[name]
    if (server := read_server(checkpoint, "")) is None:
        return []
    vouched = server.options.version is not None
    if running_server(checkpoint) is None:
        unseen = any(record.unrecorded for record in history.records()) and not vouched
        return [f"what its server reads cannot be recorded; {NAME_IT}"] * unseen
    if (stored := Answers.load(answers)) is None:
        return [] if vouched else ["its server has no stored answers to be known by"]
    if not (stored.repeat or vouched):
        return [f"its server's answers do not repeat, so another model would not show; {NAME_IT}"]
    with closing(Workers(partial(_open, campaign, checkpoint), 1, SERVER_SECONDS)) as worker:
        [(_, result)] = worker.run([answers])
    if isinstance(result, Lost):
        return [] if vouched else [f"its server could not be asked: {result.cause}".split("\n")[0]]
    return result


@contextmanager
def _open(campaign: Campaign, checkpoint: Checkpoint) -> Iterator[Callable[[Path], list[str]]]:
    benchmark = open_adapter(campaign)
    resolution = resolve(checkpoint.contract, benchmark.conventions, benchmark.settings.cameras)
    with open_policy(checkpoint, benchmark, Path(devnull)) as policy:
        probe = PolicyProbe(policy, resolution, benchmark)

        def objections(path: Path) -> list[str]:
            stored = Answers.load(path)
            assert stored is not None
            objection = stored.objection(probe, running=True)
            if objection is None and answer_of(probe, stored.questions[0]) is None:
                objection = "its server gives no answer"
            return [objection] if objection else []

        yield objections
