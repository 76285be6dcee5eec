"""What a variant is, and which a campaign has."""

import numpy as np
import pytest
from calvin_support import calvin
from campaigns import lift, new_run

from sweepgate.base.errors import SweepgateError
from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import Campaign
from sweepgate.contracts.native import View
from sweepgate.rollout.variants import vary
from sweepgate.sweep.episodes import Episode, Sequences, planned_episodes


def robosuite(**campaign):
    campaign = Campaign.model_validate(lift(**campaign))
    return campaign, load_benchmark(campaign.benchmark)


def test_the_draws_fill_the_papers_ranges():
    _, benchmark = robosuite(benchmark={"sequences": 300})
    for level, (shift, turn, light) in enumerate([(3, 2, 0.1), (6, 6, 0.25), (12, 12, 0.4)], 1):
        moved, lit = (
            [vary(benchmark, s, f"{kind}-{level}").perturbation for s in benchmark.sequences()]
            for kind in ("camera", "lighting")
        )
        for drawn, most in (
            ([p.shift for p in moved], shift / 100),
            ([(p.pan, p.tilt) for p in moved], np.radians(turn)),
            ([p.ambient for p in lit], light),
        ):
            for end in np.max(drawn, axis=0), -np.min(drawn, axis=0):
                assert np.all((0.9 * most < end) & (end <= most))
        assert not any(p.moves_camera for p in lit)
        assert not any(any(p.ambient) for p in moved)


def test_the_seed_does_not_change_a_variant():
    sequences = Sequences(robosuite()[1])
    first, second = (sequences.of(Episode(seed, "Lift", 1, "camera-2")) for seed in (0, 7))
    assert first == second
    assert first.condition == sequences["Lift", 1].condition
    with pytest.raises(SweepgateError, match="camera-"):
        sequences.of(Episode(0, "Lift", 1, "camera-4"))


def test_diagnostics_add_episodes_after_the_nominal_ones():
    benchmark = {"suites": ["Lift", "Stack"], "sequences": 2}
    before = planned_episodes(*robosuite(benchmark=benchmark))
    assert planned_episodes(*robosuite(benchmark=benchmark, diagnostics="stages")) == before
    after = planned_episodes(*robosuite(benchmark=benchmark, diagnostics=["instruction", "camera"]))
    assert after[:4] == before
    assert len(set(after)) == len(after) == 4 + 3 * 4 + 2
    assert {e.suite for e in after if e.variant == "instruction"} == {"Stack"}


@pytest.mark.parametrize(
    ("diagnostic", "cameras", "words"),
    [
        ("lighting", [], "renders no camera"),
        ("camera", [], "renders no camera"),
        ("camera", ["robot0_eye_in_hand"], "only cameras on the wrist"),
        ("instruction", [], "no sequence of this campaign has one"),
    ],
)
def test_a_diagnostic_that_could_show_nothing_is_refused(tmp_path, diagnostic, cameras, words):
    with pytest.raises(SweepgateError, match=words):
        new_run(tmp_path, lift(benchmark={"cameras": cameras}, diagnostics=[diagnostic]))


def test_a_mujoco_camera_moves_as_drawn_and_the_wrists_does_not():
    _, benchmark = robosuite()
    sequence, simulator = benchmark.sequences()[0], benchmark.simulator(View())

    def poses(start):
        simulator.reset(start)
        data, found = simulator.env.sim.data._data, []
        for camera in data.camera("agentview"), data.camera("robot0_eye_in_hand"):
            found.append(np.eye(4))
            found[-1][:3, :3], found[-1][:3, 3] = camera.xmat.reshape(3, 3), camera.xpos
        return found

    varied = vary(benchmark, sequence, "camera-3")
    before, after = poses(sequence), poses(varied)
    simulator.close()
    assert after[0] == pytest.approx(before[0] @ varied.perturbation.camera_motion())
    assert np.array_equal(after[1], before[1])


@pytest.mark.slow
@pytest.mark.parametrize("fast", [True, False])
def test_calvin_keeps_its_table_in_view_and_no_trace(fast):
    benchmark = calvin(renderer="tiny")
    sequence, simulator = benchmark.sequences()[1], benchmark.simulator(View({"static": 40}), fast)

    def frame(variant):
        simulator.reset(vary(benchmark, sequence, variant))
        return simulator.observe()["rgb_obs"]["rgb_static"].astype(int)

    nominal, moved, lit, again = map(frame, ("nominal", "camera-3", "lighting-3", "nominal"))
    simulator.close()
    assert np.array_equal(nominal, again)
    assert min(np.abs(other - nominal).mean() for other in (moved, lit)) > 5
    wood = moved[..., 0] - moved[..., 2] > 30  # this start draws a tilt of 11°, wider than the lens
    assert wood.mean() > 0.25
