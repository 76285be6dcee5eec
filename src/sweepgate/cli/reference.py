"""The reference page of the commands. `make reference` writes it, and the campaign's too."""

import argparse
import importlib
from pathlib import Path

from sweepgate.campaign import reference
from sweepgate.cli import COMMANDS

INTRODUCTION = """# Commands

Generated from the commands by `make reference`. Each also takes `--help`.
"""


def generated_files() -> dict[str, str]:
    page = "\n".join([INTRODUCTION, *map(_section, COMMANDS)])
    return reference.generated_files() | {"docs/reference/commands.md": page}


def _section(name: str) -> str:
    module = importlib.import_module(f"sweepgate.cli.{name}")
    module.configure(parser := argparse.ArgumentParser(add_help=False))
    lines = [f"## {name}", "", module.HELP, "", "| argument | meaning |", "| --- | --- |"]
    for action in parser._actions:  # argparse lists them nowhere else
        choices = ", ".join(f"`{choice}`" for choice in action.choices or ())
        words = "; ".join(filter(None, [action.help, choices])).replace("|", "\\|")
        lines.append(f"| `{', '.join(action.option_strings) or action.dest}` | {words} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    for path, text in generated_files().items():
        Path(path).write_text(text)
