"""Every key of a campaign file. Validation, the JSON schema and the reference come from here."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PrivateAttr, model_validator

from sweepgate.base.environment import expand
from sweepgate.base.limits import MAX_SEQUENCES, MAX_STEPS
from sweepgate.base.model import Strict
from sweepgate.contracts.model import Contract

MAX_NAME_LENGTH = 100
MAX_CHECKPOINTS = 1000
LOADERS = ("lerobot", "robomimic", "sb3")
AUTHORS = "authors"


def _plain_name(name: str) -> str:
    """Names become folders and job names, so they hold nothing that a shell or a path reads."""
    plain = name.isascii() and all(c.isalnum() or c in "._-" for c in name)
    if not (plain and name[:1].isalnum() and len(name) <= MAX_NAME_LENGTH):
        raise ValueError(
            f"the name {name!r} should start with a letter or digit, and hold at most "
            f"{MAX_NAME_LENGTH} letters, digits, '.', '_' and '-'"
        )
    return name


def _suite_name(name: str) -> str:
    """A Gymnasium id has a module and a namespace."""
    _plain_name(name[:1] + name[1:].replace(":", ".").replace("/", "."))
    return name


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise ValueError(f"{value!r} is listed twice")
        seen.add(value)
    return values


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


def _from_environment(tree: Any, path: tuple[str, ...] = ()) -> Any:
    """Options and commands keep their references until they are used, since they hold secrets."""
    if not isinstance(tree, dict):
        return expand(tree)
    named = path[-1:] in (("checkpoints",), ("benchmarks",))
    late = () if named else ("options", "serve", "run")
    return {k: v if k in late else _from_environment(v, (*path, k)) for k, v in tree.items()}


Name = Annotated[str, BeforeValidator(_text), AfterValidator(_plain_name)]
Names = Annotated[list[Name], BeforeValidator(_listed), AfterValidator(_distinct)]
Suite = Annotated[str, BeforeValidator(_text), AfterValidator(_suite_name)]
Suites = Annotated[list[Suite], BeforeValidator(_listed), AfterValidator(_distinct)]
Count = Annotated[int, Field(strict=True, ge=1)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Seeds = Annotated[list[Seed], BeforeValidator(_listed), AfterValidator(_distinct)]
Diagnostic = Literal["stages", "camera", "lighting", "instruction"]
Diagnostics = Annotated[list[Diagnostic], BeforeValidator(_listed), AfterValidator(_distinct)]
Waivers = dict[str, Annotated[str, Field(min_length=1)]]


class BenchmarkSettings(Strict):
    """What is evaluated on."""

    name: str
    """`robosuite`, `calvin`, `libero`, `libero-pro`, `libero-plus`, `maniskill`, `metafine`,
    `robotwin`, `vla-eval`, `skills`, `gymnasium`, or `package.module:factory`."""
    suites: Annotated[Suites, Field(min_length=1)] | None = None
    """What is scored apart, such as robosuite's `Lift`, CALVIN's `D`, `libero_spatial`, or a
    Gymnasium id. The benchmark's page lists them."""
    sequences: Annotated[
        Annotated[Count, Field(le=MAX_SEQUENCES)] | str | None, BeforeValidator(_number)
    ] = None
    """The first N starts of each task (CALVIN: N chains, or a file). Default: the official set."""
    cameras: Names | None = None
    """Default: the benchmark's own. `[]` renders nothing."""
    max_steps: Annotated[Count, Field(le=MAX_STEPS)] | None = None
    """The step limit of a policy's rollout, never of teacher replay. Default: the official one."""
    renderer: Literal["auto", "egl", "osmesa", "tiny"] = "auto"
    """`tiny` is CALVIN's alone, and `auto` never takes it. The one used is recorded."""
    root: str | None = None
    """Your checkout of the benchmark, if it runs from one. For `libero`, its assets."""
    options: dict[str, JsonValue] = {}
    """Settings particular to the benchmark; its page lists them."""
    python: str | None = None
    """The interpreter of the simulator's own environment; with `container`, one in the image."""
    container: str | None = None
    """An Apptainer image, as a file or a folder, in which the simulator runs."""

    @property
    def family(self) -> str:
        """A model that is made for LIBERO is played in the same way on its forks."""
        return self.name.removesuffix("-pro").removesuffix("-plus")


class Export(Strict):
    """The teacher's episodes as the training pipeline kept them."""

    horizon: Count | Literal["full"] | None = None
    """The first N steps of each episode are kept (this is not the chunk length), or `full`."""
    path: str | None = None
    """The exported data itself."""

    @model_validator(mode="after")
    def _one_of(self) -> "Export":
        if (self.horizon is None) == (self.path is None):
            raise ValueError("give either 'horizon' or 'path'")
        return self


class TeacherSettings(Strict):
    """Actions known to solve the tasks."""

    source: str = "scripted"
    """`scripted`, or a path to demonstrations."""
    export: Export | None = None
    """Without it, `export_horizon` is skipped."""
    tasks: Annotated[list[str], Field(min_length=1)] | None = None
    """The tasks that the gates look at. Default: all."""
    episodes: Annotated[Count, Field(le=1000)] | None = None
    """Episodes of each task that the gates replay. Default: up to 4, and 24 in all."""


class AnchorCommand(Strict):
    """Another harness, which a job runs once for each series."""

    run: Annotated[list[Annotated[str, BeforeValidator(_text)]], Field(min_length=1)]
    """The command, word by word. `{weights}` is the weights, and `{output}` the file or the folder
    that it writes its results to."""

    @model_validator(mode="after")
    def _has_output(self) -> "AnchorCommand":
        if not any("{output}" in word for word in self.run):
            raise ValueError('the command needs "{output}", where it writes its results')
        return self


def _command(value: Any) -> Any:
    """Or its errors would come with "should be text"."""
    return AnchorCommand.model_validate(value) if isinstance(value, dict) else value


class OnBenchmark(Strict):
    """What takes the place of a checkpoint's own keys on one benchmark."""

    weights: str | None = None
    options: dict[str, JsonValue] = {}
    suites: Annotated[Suites, Field(min_length=1)] | None = None
    anchor: Annotated[str | AnchorCommand | None, BeforeValidator(_command)] = None
    anchor_machine: Literal["same", "other", "unknown"] = "unknown"
    expect: Annotated[float, Field(gt=0, le=1)] | None = None
    waive: Waivers = {}
    contract: dict[str, JsonValue] | None = None


def _by_label(value: Any) -> Any:
    """A list of labels changes nothing on any."""
    if isinstance(value, str | int | list):
        return {str(label): {} for label in _listed(value)}
    if isinstance(value, dict):
        return {str(label): own or {} for label, own in value.items()}
    return value


Labels = Annotated[
    Annotated[dict[str, OnBenchmark], Field(min_length=1)] | None,
    BeforeValidator(_by_label, json_schema_input_type=list[str] | dict[str, OnBenchmark] | None),
]


class Checkpoint(Strict):
    """One model to evaluate."""

    policy: str
    """A built-in loader (`lerobot`, `robomimic`, `sb3`), `package.module:load`,
    `path/to/file.py:load`, `scripted` (the benchmark's teacher), or a server:
    `openpi://host:port`, `vla-eval://host:port`, `gr00t://host:port`."""
    weights: str | None = None
    """A file or folder, passed to `load` as a `Path`; a glob, which gives a checkpoint for each
    match; or a Hugging Face repository, as `owner/name` or `hf://owner/name@revision/path`."""
    options: dict[str, JsonValue] = {}
    """Keyword arguments of `load`. Tokens and passwords in them are kept out of the results."""
    python: str | None = None
    """The interpreter of the policy's own environment."""
    serve: Annotated[list[str], Field(min_length=1)] | None = None
    """The command, word by word, with which each job starts the server. `{port}` is a free port
    and `{weights}` the weights."""
    step: Annotated[int, Field(ge=0)] | None = None
    """The training step, for the report. Default: the number in the name, as in `step-20k`."""
    model: Annotated[str | None, BeforeValidator(_text)] = None
    """Checkpoints of one model share a row of the paper's table. Default: its own name."""
    benchmarks: Labels = None
    """The labels of those that it is evaluated on. Default: all."""
    suites: Annotated[Suites, Field(min_length=1)] | None = None
    """The suites that it is evaluated on. Default: all."""
    anchor: Annotated[str | AnchorCommand | None, BeforeValidator(_command)] = None
    """`authors` runs a built-in loader's own harness. A file holds per-task results of the authors'
    harness: a CSV of `task`, `successes`, `episodes`, or the JSON of CALVIN, lerobot-eval or
    vla-eval. A command writes such a file."""
    anchor_machine: Literal["same", "other", "unknown"] = "unknown"
    """Whether the anchor was run on the machines that this campaign uses."""
    expect: Annotated[float, Field(gt=0, le=1)] | None = None
    """The success rate that `smoke` tests against."""
    waive: Waivers = {}
    """Gate: reason. As `gates.waive`, for this checkpoint."""
    contract: Contract | None = None
    """Without it, all is native. With a built-in loader, changes to the one that it derives."""
    _changes: dict[str, Any] = PrivateAttr({})
    _glob: tuple[str, str] | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_changes(cls, value: Any, handler: Callable[[Any], "Checkpoint"]) -> "Checkpoint":
        """Changes to a derived contract are no contract until they are merged with it."""
        changes = value.get("contract") if isinstance(value, dict) else None
        if not isinstance(changes, dict) or value.get("policy") not in LOADERS:
            return handler(value)
        checkpoint = handler(value if "preset" in changes else value | {"contract": None})
        checkpoint._changes = changes
        return checkpoint

    @property
    def contract_changes(self) -> dict[str, Any]:
        return self._changes

    @property
    def glob(self) -> tuple[str, str] | None:
        """The name and the pattern of the entry that matched it. A saved run has only `series`."""
        return self._glob

    def matched_by(self, entry: str, pattern: str, **changes: Any) -> "Checkpoint":
        checkpoint = self.model_copy(update=changes)
        checkpoint._glob = entry, pattern
        return checkpoint

    @property
    def anchor_file(self) -> str | None:
        return self.anchor if isinstance(self.anchor, str) and self.anchor != AUTHORS else None


class SweepSettings(Strict):
    """Which episodes are played, and how they are packed into jobs. No episode depends on these."""

    goal: Literal["all", "best"] = "all"
    """`best` finds each series' best checkpoint: it stops those that are not worth more episodes,
    and gives the winner all."""
    shard_size: Count | None = None
    """Episodes in a job. Default: from the cost that the gates measured."""
    gpus: Annotated[int, Field(ge=0, le=16)] = 1
    """GPUs of a job. On one machine, each job gets its own, and 0 lets all jobs use all."""
    cores: Annotated[Count, Field(le=256)] = 1
    """Cores of a job, each with a simulator. If it is not set, a GPU job on one machine gets its
    share of `--cores`, up to 4."""
    mem_mb: Count | None = None
    """Memory of a job. Default: 4,000 MB and 4,000 MB more for each core."""
    runtime: Count = 120
    """The time limit of a job, in minutes."""
    watchdog: Annotated[float, Field(gt=0)] = 600
    """Seconds without one step or one answer, after which a simulator or policy counts as hung."""
    fast: bool = True
    """`false` steps and draws by the simulator's stock code."""


class GateSettings(Strict):
    """What may go ahead despite a gate."""

    budget: Annotated[float, Field(gt=0)] = 60
    """Minutes of each job of gates. After them, the gates that play many rollouts stop, and warn
    of what they have left open."""
    waive: Waivers = {}
    """Gate: reason. The gate still runs but does not block, and the reason goes in the report."""


class Software(Strict):
    """What the jobs run in, under Snakemake's `--sdm`, which `sweepgate run` then passes."""

    conda: str | None = None
    """An environment's file, folder or name. Default with `--sdm conda`: the pinned packages."""
    container: str | None = None
    """An Apptainer image, or `docker://...`. Default with `--sdm apptainer`: `sweepgate.sif`."""


class Calibration(Strict):
    """Real trials, to estimate success on the robot."""

    trials: str | None = None
    """The filled-in sheet of real trials."""
    draw: Annotated[Count, Field(le=10_000)] = 20
    """How many starts the blank sheet lists for each checkpoint and suite."""


class TensorBoard(Strict):
    """It needs the extra `sweepgate[tensorboard]`."""

    logdir: str | None = None
    """The training run's, in which a folder is made. Default: `results/<campaign>/tensorboard`."""


class Wandb(Strict):
    """Weights & Biases. It needs the extra `sweepgate[wandb]`; the `WANDB_` variables hold."""

    project: str | None = None
    """Default: `$WANDB_PROJECT`, or `sweepgate`."""
    entity: str | None = None
    run: Annotated[str | None, BeforeValidator(_text)] = None
    """The id of the training run to write into. Default: a run for the campaign."""


class Trackers(Strict):
    """Where scores, verdicts and videos are sent as well. A list of names will do."""

    tensorboard: TensorBoard | None = None
    wandb: Wandb | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        """An entry is a name, or a name with its settings."""
        if not isinstance(value, str | list):
            return value
        entries = (each if isinstance(each, dict) else {str(each): {}} for each in _listed(value))
        return {name: own or {} for each in entries for name, own in each.items()}


class Settings(Strict):
    """The keys of a campaign but for its benchmarks."""

    campaign: Name
    """Results go to `results/<campaign>/`."""
    teacher: TeacherSettings | None = None
    """Gates that need a teacher are skipped without one."""
    seeds: Annotated[Seeds, Field(min_length=1, max_length=1000)] = [0]
    """Each drives the policy alone; the start depends on the sequence."""
    checkpoints: Annotated[dict[Name, Checkpoint], Field(max_length=MAX_CHECKPOINTS)] = {}
    """By name."""
    diagnostics: Diagnostics = []
    """`stages` reports behaviour from the episodes there are. `camera` and `lighting` add three
    variants of each episode, and `instruction` one."""
    sweep: SweepSettings = SweepSettings()
    gates: GateSettings = GateSettings()
    calibration: Calibration | None = None
    software: Software = Software()
    trackers: Trackers = Trackers()

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return _from_environment(value)


class Campaign(Settings):
    """On one benchmark. A file with several gives one of these for each."""

    benchmark: BenchmarkSettings

    @property
    def channel_orders(self) -> set[str]:
        """The orders of the colours in which the checkpoints are served frames."""
        orders: set[str] = set()
        for checkpoint in self.checkpoints.values():
            images = (checkpoint.contract or Contract()).images or {}
            orders |= {image.channels for image in images.values() if not image.depth} or {"rgb"}
        return orders
