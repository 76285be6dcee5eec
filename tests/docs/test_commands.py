"""The commands in the manual exist, with their flags."""

import importlib
import re
import shlex
from functools import cache
from importlib.util import find_spec

import pytest
from manual import blocks, each_page, inline
from snakemake.cli import get_argument_parser
from support import ROOT

from sweepgate import cli
from sweepgate.cli.run import split_flags

snakemake_parser = cache(get_argument_parser)
COMMAND = re.compile(r"(?:^|[\s/])((?:sweepgate|snakemake|make|python -m) [^&|;>\n]*)")


@pytest.fixture
def check(monkeypatch):
    """Parses each command of a text as it would be parsed, and runs none."""
    for name in cli.COMMANDS:
        module = importlib.import_module(f"{cli.__name__}.{name}")
        monkeypatch.setattr(module, "run", passed_on)

    def commands(text):
        text = re.sub(r"(^|\s)#.*", "", text.replace("\\\n", " "))
        for line in text.splitlines():
            if not re.search(r"\b(pip|apt-get) ", line):
                for command in COMMAND.findall(line):
                    one(shlex.split(command))

    return commands


def passed_on(given):
    return snakemake(split_flags(getattr(given, "flags", []))[1])


def snakemake(flags):
    snakemake_parser().parse_args([re.sub(r"^N$", "1", flag) for flag in flags])
    return 0


def one(words):
    match words:
        case ["sweepgate", *flags]:
            cli.main(flags)
        case ["snakemake", *flags]:
            snakemake(flags)
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.M), target
        case ["python", "-m", module, *_]:
            path = ROOT.joinpath(*module.split("."))
            assert path.is_dir() or path.with_suffix(".py").exists() or find_spec(module), module


@pytest.mark.parametrize("text", blocks("sh", "bash", ""))
def test_a_block_of_commands_parses(text, check):
    check(text)


@each_page
def test_a_command_in_a_sentence_has_its_flags(page, check, capsys):
    """It may leave out its arguments."""
    for span in inline(page, "code_inline"):
        match span.content.split():
            case ["sweepgate", name, *words] if name != "run" and not name.startswith("-"):
                with pytest.raises(SystemExit, match="0"):
                    cli.main([name, "--help"])
                known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
                assert {word for word in words if word.startswith("--")} <= known, span.content
            case ["sweepgate" | "snakemake" | "make" | "python", *_]:
                check(span.content)


@pytest.mark.parametrize(
    "wrong", ["sweepgate verify x --redo", "sweepgate run a.yaml --kores 2", "make nothing"]
)
def test_a_wrong_command_would_be_noticed(wrong, check):
    with pytest.raises((SystemExit, AssertionError)):
        check(f"cd x && .venv/bin/{wrong}")
