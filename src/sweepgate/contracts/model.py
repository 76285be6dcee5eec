"""A contract, as a campaign file states it."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field, GetJsonSchemaHandler, model_validator

from sweepgate.base.errors import nearest
from sweepgate.base.limits import MAX_STEPS
from sweepgate.base.model import Strict
from sweepgate.contracts.presets import PRESETS, PresetName
from sweepgate.contracts.vocabulary import Action, Image, Key, State

MAX_ENTRIES = 64  # of `images`, and of `state`

Limit = Annotated[int, Field(strict=True, ge=1, le=MAX_STEPS)]
Limits = int | dict[str, int] | None
ANY_SUITE = "*"


def limit_in(limits: Limits, suite: str) -> int | None:
    """The limit of `libero_10` holds for its perturbed copies, such as `libero_10_swap`."""
    if not isinstance(limits, dict):
        return limits
    return limits.get(suite, limits.get(suite.rpartition("_")[0], limits.get(ANY_SUITE)))


def merge(base: Any, changes: Any) -> Any:
    """Mappings merge key by key, `None` removes a key, and any other value replaces."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = base | {key: merge(base.get(key), value) for key, value in changes.items()}
    removed = {key for key in base.keys() & changes.keys() if changes[key] is None}
    return {key: value for key, value in merged.items() if key not in removed}


class Contract(Strict):
    """The conventions that a checkpoint was trained with. What is left out stays native."""

    preset: PresetName | None = Field(default=None, exclude=True)
    """A model family's contract, with the other keys merged on top; `null` removes an entry.
    `contract: pi0` is short for `contract: {preset: pi0}`."""
    # Validation spends `preset`. If it stayed, reading a dump would bring removed entries back.
    origin: PresetName | None = None
    """The preset that was expanded, for the record. It changes nothing."""
    native_keys: bool = False
    """Keep the simulator's keys. An entry of `images` or `state` then takes the place of the key
    of its name (a nested one as in `rgb_obs/rgb_static`), or is added."""
    images: Annotated[dict[Key, Image], Field(max_length=MAX_ENTRIES)] | None = None
    """By the key that the policy reads."""
    state: Annotated[dict[Key, State], Field(max_length=MAX_ENTRIES)] | None = None
    """By the key that the policy reads."""
    instruction: Key = "instruction"
    """The key under which the policy reads the instruction."""
    action: Action | None = None
    """Without it, actions go to the simulator as they come."""
    max_steps: Limit | dict[str, Limit] | None = None
    """The step limit of the authors' harness: one, or one for each suite, `*` for the rest."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        value = {"preset": value} if isinstance(value, str) else value
        if not isinstance(value, dict) or (name := value.get("preset")) is None:
            return value
        if not isinstance(name, str) or name not in PRESETS:
            raise ValueError(f"unknown preset {name!r}: {nearest(name, PRESETS)}")
        return merge(PRESETS[name].contract, value | {"preset": None, "origin": name})

    @model_validator(mode="after")
    def _keys_are_distinct(self) -> "Contract":
        uses = Counter([*(self.images or {}), *(self.state or {}), self.instruction])
        if twice := [key for key, count in uses.items() if count > 1]:
            raise ValueError(f"the key {twice[0]!r} is served twice: rename one")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        """Admit a preset's bare name, which is a string where the fields describe an object."""
        result = handler(schema)
        names = "|".join(PRESETS)
        handler.resolve_ref_schema(result).update(type=["object", "string"], pattern=f"^({names})$")
        return result

    @property
    def keeps_native_keys(self) -> bool:
        return self.native_keys or (self.images is None and self.state is None)
