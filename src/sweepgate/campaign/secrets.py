"""Moving a campaign's secrets into the environment, before anything is written."""

import os
import re
from itertools import count, pairwise
from typing import Any

from sweepgate.base.digests import digest_of
from sweepgate.base.environment import REFERENCE, expand
from sweepgate.base.secrets import CREDENTIAL, HIDDEN, OURS, SECRET, replace_shaped
from sweepgate.campaign.model import AnchorCommand, Campaign

# Such a name may hold a secret or a setting (`unnorm_key`, `stop_token`), so the value decides.
DOUBTFUL = re.compile(r"token|key$|auth|credential|secret|pass$|pwd$|pat$", re.IGNORECASE)
RANDOM = re.compile(r"[^/]*([A-Za-z0-9]{16}|[0-9a-f]{8}-[0-9a-f]{4}-).*")
# A secret within longer text: `NAME=value`, `--name value` or a header.
NAMED = re.compile(
    r"""(?<![\w.-])(?=(?P<name>[\w.-]+["']?)(?:=|:\ *|(?<=\w)\ +(?=[^\s-]))(?:Bearer\ |Basic\ )?
    (?P<quote>["']?)(?P<value>(?<=["'])[^"']+|(?:\$\{env:\w+\}|[^\s&;,"'{}])+))""",
    re.VERBOSE,
)


def hide_secrets(campaign: Campaign, owner: str) -> Campaign:
    """Each secret in options and commands becomes a reference to a variable that is set here.

    No two campaigns of one process may have the same `owner`.
    """
    checkpoints = {}
    for name, checkpoint in campaign.checkpoints.items():
        hider = _SecretReplacer(owner, name)
        serve = checkpoint.serve and hider.tree(checkpoint.serve)
        changes = {"options": hider.tree(checkpoint.options), "serve": serve}
        if isinstance(checkpoint.anchor, AnchorCommand):
            changes["anchor"] = AnchorCommand(run=hider.tree(checkpoint.anchor.run))
        checkpoints[name] = checkpoint.model_copy(update=changes)
    options = _SecretReplacer(owner, "").tree(campaign.benchmark.options)
    benchmark = campaign.benchmark.model_copy(update={"options": options})
    return campaign.model_copy(update={"checkpoints": checkpoints, "benchmark": benchmark})


class _SecretReplacer:
    def __init__(self, *owner: str) -> None:
        self._owner, self._numbers = owner, count()

    def tree(self, tree: Any, name: str = "") -> Any:
        if isinstance(tree, dict):
            within = CREDENTIAL.search(name)
            return {key: self.tree(value, name if within else key) for key, value in tree.items()}
        if isinstance(tree, list):
            return [
                self.tree(item, str(before) if _is_flag(before) and not _is_flag(item) else name)
                for before, item in pairwise(["", *tree])
            ]
        if type(tree) is int and CREDENTIAL.search(name):
            tree = str(tree)
        return self._named(name, tree) or self._within(tree) if isinstance(tree, str) else tree

    def _named(self, name: str, value: str) -> str | None:
        """The reference that takes the place of `value`, if its name makes it a secret."""
        if f"{{env:{OURS}" in value or re.search("{(port|weights|output)}", value):
            return None
        if CREDENTIAL.search(name):
            return self._keep(value, SECRET)
        doubtful = DOUBTFUL.search(name)
        if (doubtful or REFERENCE.fullmatch(value)) and RANDOM.fullmatch(expand(value, False)):
            return self._keep(value, HIDDEN)
        if name.lower().endswith("token") and value[:1].isalnum():
            return self._keep(value, HIDDEN)
        return None

    def _within(self, text: str) -> str:
        spans: list[tuple[int, int, str]] = []
        for found in NAMED.finditer(text):
            name, (start, end) = found["name"].strip("\"'"), found.span("value")
            joined = name.startswith("-") or text[found.end("name")] != " "
            free = not spans or start >= spans[-1][1]
            if joined and free and (reference := self._named(name, found["value"])):
                spans.append((start, end, reference))
        for start, end, reference in reversed(spans):
            text = text[:start] + reference + text[end:]

        return replace_shaped(text, lambda value: self._named("secret", value) or value)

    def _keep(self, value: str, kind: str) -> str:
        variable = f"{OURS}{digest_of(self._owner, next(self._numbers))[:8].upper()}{kind}"
        os.environ[variable] = expand(value)
        return f"${{env:{variable}}}"


def _is_flag(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word
