"""Series: the checkpoints that differ in their weights alone. Each glob is one of its own."""

from sweepgate.base.digests import digest_of
from sweepgate.base.model import Strict
from sweepgate.campaign.model import Campaign
from sweepgate.campaign.steps import training_step
from sweepgate.run.keys import settings_parts


class Series(Strict):
    name: str  # of its glob's entry, or else of its first checkpoint
    checkpoints: list[str]  # in the order of their training, or else in the campaign's
    steps: dict[str, int]  # of those for which it is known
    pattern: str | None = None
    entries: dict[str, str] = {}  # of those that a glob has matched: the name of its entry

    @property
    def ordered(self) -> bool:
        return len(self.steps) == len(self.checkpoints)

    @property
    def is_one_run(self) -> bool:
        """Or else its checkpoints may be unrelated models that share a loader."""
        return self.pattern is not None or self.ordered


def group_series(campaign: Campaign) -> list[Series]:
    """A checkpoint with an entry of its own joins the glob that is served alike, if only one is."""
    alike: dict[str, dict[tuple[str, str] | None, list[str]]] = {}
    for name, one in campaign.checkpoints.items():
        suites = sorted(one.suites or ())
        key = digest_of(one.policy, settings_parts(one), suites, one.model) if one.weights else name
        alike.setdefault(key, {}).setdefault(one.glob, []).append(name)
    places = {name: place for place, name in enumerate(campaign.checkpoints)}
    found: list[Series] = []
    for groups in alike.values():
        if None in groups and len(groups) == 2:
            named = groups.pop(None)
            next(iter(groups.values())).extend(named)
        for glob, names in groups.items():
            names.sort(key=places.__getitem__)
            known = {n: training_step(n, campaign.checkpoints[n].step) for n in names}
            steps = {name: step for name, step in known.items() if step}
            if len(steps) == len(names):
                # Names that share no pattern are told apart by their steps alone.
                several = len({run for run, _ in steps.values()}) * 2 <= len(names)
                names.sort(key=lambda n: steps[n] if several else ("", steps[n][1]))
            taken = {each.name for each in found}
            label = glob[0] if glob and glob[0] not in taken else names[0]
            numbers = {name: step for name, (_, step) in steps.items()}
            entries = {name: own[0] for name in names if (own := campaign.checkpoints[name].glob)}
            found.append(
                Series(
                    name=label,
                    checkpoints=names,
                    steps=numbers,
                    pattern=glob and glob[1],
                    entries=entries,
                )
            )
    return sorted(found, key=lambda each: min(map(places.__getitem__, each.checkpoints)))
