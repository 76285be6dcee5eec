"""What results depend on, as digests. Equal keys mean that stored work still holds."""

from pathlib import Path

from sweepgate.base.digests import digest_file, digest_of, digest_path
from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import locate, write_text
from sweepgate.base.model import Strict
from sweepgate.base.sources import digest_source, find_source, split_reference
from sweepgate.benchmarks import factory_of
from sweepgate.benchmarks.base import Benchmark
from sweepgate.campaign.model import Campaign, TeacherSettings
from sweepgate.policies.hosting import policy_digest
from sweepgate.teachers.exports import find_export
from sweepgate.teachers.sample import teacher_tasks

# Raise this when a change to sweepgate alters what an episode does: every campaign then reruns.
ROLLOUT_REVISION = 2
REMEMBER_BYTES = 50_000_000  # smaller files are quicker to read again than to keep track of


class CheckpointKeys(Strict):
    episodes: str  # all that an episode depends on, but its seed, sequence and variant
    weights: str | None
    policy: str
    anchor: str | None


class Keys(Strict):
    benchmark: str
    starts: str  # which sequences the campaign runs
    teacher: str | None  # its episodes
    export: str | None
    trials: str | None
    checkpoints: dict[str, CheckpointKeys]


def campaign_keys(campaign: Campaign, benchmark: Benchmark, cache: Path) -> Keys:
    """Also checks that every file and module that the campaign names is there."""
    base = benchmark_key(benchmark)
    teacher = campaign.teacher
    trials = campaign.calibration.trials if campaign.calibration else None
    return Keys(
        benchmark=base,
        starts=digest_of([(s.suite, s.index) for s in benchmark.sequences()]),
        teacher=_teacher_key(teacher, benchmark, cache) if teacher else None,
        export=_export_key(teacher, benchmark, cache) if teacher else None,
        trials=trials and _digest(locate(trials, "calibration.trials"), cache),
        checkpoints={
            name: checkpoint_keys(campaign, name, benchmark, base, cache)
            for name in campaign.checkpoints
        },
    )


def benchmark_key(benchmark: Benchmark) -> str:
    settings = benchmark.settings
    factory = factory_of(settings.name)
    source = settings.name
    if not factory.startswith("sweepgate."):  # the user's own adapter
        where, attribute = split_reference(factory, "benchmark.name")
        source = attribute + digest_source(*find_source(where, "benchmark.name"))
    return digest_of(ROLLOUT_REVISION, source, settings.options, dict(benchmark.identity()))


def checkpoint_keys(
    campaign: Campaign, name: str, benchmark: Benchmark, base: str, cache: Path
) -> CheckpointKeys:
    checkpoint, key = campaign.checkpoints[name], f"checkpoints.{name}"
    weights = checkpoint.weights and _digest(locate(checkpoint.weights, f"{key}.weights"), cache)
    anchor = checkpoint.anchor and _digest(locate(checkpoint.anchor, f"{key}.anchor"), cache)
    policy = policy_digest(checkpoint, benchmark, key)
    # Defaults are left out, so that a key added by a later release reruns nothing.
    episodes = digest_of(
        base,
        weights,
        policy,
        checkpoint.model_dump(mode="json", include={"options", "contract"}, exclude_defaults=True),
        campaign.benchmark.model_dump(
            include={"cameras", "max_steps", "renderer"}, exclude_defaults=True
        ),
    )
    return CheckpointKeys(episodes=episodes, weights=weights, policy=policy, anchor=anchor)


def _teacher_key(teacher: TeacherSettings, benchmark: Benchmark, cache: Path) -> str:
    source = teacher.source
    if source != "scripted":
        source = _data_digest(locate(source, "teacher.source"), benchmark, cache)
    elif benchmark.teacher() is None:
        raise SweepgateError(
            f"teacher.source: {benchmark.settings.name} has no scripted teacher for these suites; "
            "give a path to demonstrations"
        )
    return digest_of(source, teacher_tasks(teacher, benchmark), teacher.episodes)


def _export_key(teacher: TeacherSettings, benchmark: Benchmark, cache: Path) -> str | None:
    if teacher.export is None:
        return None
    if teacher.export.path is None:
        return digest_of(teacher.export.horizon)
    export = find_export(locate(teacher.export.path, "teacher.export.path"), benchmark)
    if export.format is None:
        return _data_digest(export.path, benchmark, cache)
    return export.digest(lambda file: _digest(file, cache))


def _data_digest(path: Path, benchmark: Benchmark, cache: Path) -> str:
    if path.is_file():
        return _digest(path, cache)
    if (export := find_export(path, benchmark)).is_stateless:
        return export.digest(digest_file)
    return benchmark.data_digest(path)


def _digest(path: Path, cache: Path) -> str:
    """`digest_path`, with the digests of large files remembered until they are written to."""

    def of_file(file: Path) -> str:
        stat = file.stat()
        if stat.st_size < REMEMBER_BYTES:
            return digest_file(file)
        note = cache / digest_of(str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if not note.exists():
            write_text(note, digest_file(file))
        return note.read_text()

    return digest_path(path, of_file)
