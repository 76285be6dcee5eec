"""The base of every model that validates a user's YAML."""

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """Immutable, and closed: an unknown key is an error. Field docstrings are the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )
