"""The campaign in Snakemake's `config`, read again from where it came.

Snakemake lets a repeated key pass, takes `1e-4` for text and the name `020000` for 8192, and leaves
the numbers of `--config seeds=[0,1]` as text.
"""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from sweepgate.base.documents import parse_yaml, read_yaml
from sweepgate.campaign.load import campaigns_of
from sweepgate.campaign.several import ByBenchmark


def configured(config: Mapping[str, Any], settings: Any) -> ByBenchmark:
    """`settings` are Snakemake's `config_settings`. What a Snakefile has changed stays as it is."""
    parts = [read_yaml(Path(file)) for file in settings.configfiles]
    for key, _, text in (argument.partition("=") for argument in settings.config_args):
        value = settings.config.get(key)
        parts.append({key: parse_yaml(text, "--config") if type(value) in (list, dict) else value})
    ours: dict[str, Any] = reduce(_merge, parts, {})
    theirs = settings.overwrite_config
    same = {key: ours[key] for key in config if key in ours and config[key] == theirs.get(key)}
    source = ", ".join(map(str, settings.configfiles)) or "the campaign"
    return campaigns_of({**config, **same}, source)


def _merge(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merge(old.get(key), value) for key, value in new.items()}
