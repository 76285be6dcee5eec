"""`sweepgate video results/<campaign> CHECKPOINT SEQUENCE`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sweepgate.base.errors import SweepgateError, nearest
from sweepgate.cli.folders import require_one_benchmark

HELP = "replay a stored episode to a video, without the model"
FRAMES, MAX_FRAMES = 120, 1000


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="a folder results/<campaign>")
    parser.add_argument("checkpoint")
    parser.add_argument("sequence", type=int, help="as in rollouts.parquet, from 0")
    parser.add_argument("--seed", type=int, help="default: the campaign's first")
    parser.add_argument("--suite", help="needed where the campaign has several")
    parser.add_argument("--variant", default="nominal")
    parser.add_argument("--frames", type=int, default=FRAMES, help=f"at most (default {FRAMES})")
    parser.add_argument("--output", type=Path, help="an MP4 file; default: under videos/")


def run(arguments: Namespace) -> int:
    from sweepgate.base.manifest import read_manifest
    from sweepgate.campaign.model import Campaign
    from sweepgate.remote.benchmark import open_benchmark
    from sweepgate.report.videos import resolution_of, stored_episode
    from sweepgate.rollout.runner import Runner
    from sweepgate.rollout.video import DIVERGED, entry_of, film
    from sweepgate.sweep.episodes import Episode, Sequences
    from sweepgate.sweep.order import Episodes
    from sweepgate.sweep.store import collect

    folder, name = arguments.results, arguments.checkpoint
    if not 2 <= arguments.frames <= MAX_FRAMES:
        raise SweepgateError(f"--frames is {arguments.frames}; give 2 to {MAX_FRAMES}")
    if arguments.output and arguments.output.suffix.lower() != ".mp4":
        raise SweepgateError(f"--output is {arguments.output}; name a file that ends in .mp4")
    require_one_benchmark(folder)
    manifest = read_manifest(folder)
    campaign = Campaign.model_validate(manifest["campaign"])
    if name not in campaign.checkpoints:
        raise SweepgateError(
            f"there is no checkpoint '{name}'; {nearest(name, campaign.checkpoints)}"
        )
    benchmark = open_benchmark(campaign.benchmark)
    sequences = Sequences(benchmark)
    own = campaign.checkpoints[name].suites
    suite = _suite(arguments.suite, own or sorted({suite for suite, _ in sequences}))
    seed = campaign.seeds[0] if arguments.seed is None else arguments.seed
    episode = Episode(seed, suite, arguments.sequence, arguments.variant)
    entry = manifest["checkpoints"][name]
    shards = folder / "shards" / entry.get("filed_as", name) / entry["key"]
    files = [folder / file for file in manifest["files"] if (folder / file).parent == shards]
    stored = collect(files, Episodes([episode]), name).episodes.get(episode)
    if stored is None or (suite, episode.sequence) not in sequences:
        if entry["blocked"] and not shards.exists():
            raise SweepgateError(
                f"a gate blocked {name}, so it has no episodes; `sweepgate status` says why"
            )
        raise SweepgateError(
            f"{shards} holds no {episode.variant} episode of sequence {episode.sequence} with seed "
            f"{seed}; the campaign has the seeds {campaign.seeds}, and {suite} the sequences 0 to "
            f"{max(index for each, index in sequences if each == suite)}"
        )
    played = stored_episode(name, episode, stored, sequences)
    resolution = resolution_of(campaign, name, benchmark)
    path = arguments.output or folder / entry_of(resolution, played, "replay")["path"]
    with Runner(benchmark, fast=campaign.sweep.fast) as runner:
        try:
            same = film(runner, resolution, played, path, arguments.frames)
        except OSError as error:
            raise SweepgateError(f"{path} cannot be written ({error}); set --output") from error
    print(path)
    if not same:
        print(
            f"Beware: {DIVERGED}. The simulator keeps something from earlier episodes, or is not "
            f"the one that it was recorded with, {manifest['benchmark']['identity']}"
        )
    return 0


def _suite(asked: str | None, suites: list[str]) -> str:
    if asked is None and len(suites) > 1:
        raise SweepgateError(f"the campaign has the suites {', '.join(suites)}; add --suite")
    if asked is not None and asked not in suites:
        raise SweepgateError(f"there is no suite '{asked}'; {nearest(asked, suites)}")
    return asked or suites[0]
