"""Faults from the field, each where it really lives, on robosuite, with a healthy twin."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from campaigns import lift
from recordings import takes, write_hdf5
from zoo import data_faults

from sweepgate.benchmarks import load_benchmark
from sweepgate.campaign.model import BenchmarkSettings
from sweepgate.contracts.resolve import resolve
from sweepgate.demo import policy as demo
from sweepgate.rollout.runner import Runner

WEIGHTS = Path(demo.__file__).with_name("weights")
BEST = str(WEIGHTS / "step-6000.npz")
SCRIPTED = {"policy": "scripted"}
DEMO = {"policy": "sweepgate.demo.policy:load", "weights": BEST}
CAMERA = "agentview_image"


@dataclass(frozen=True)
class Fault:
    """`make(folder, faulty)` gives the campaign; a message that matches `cause` names it."""

    kind: str
    make: Callable[[Path, bool], dict] | None = None
    cause: str = ""
    proofs: tuple[str, ...] = ()  # for a fault of the sweep: the tests that inject it
    listed: bool = True  # it is among the reports from the field


def campaign(checkpoint, fault=None, cameras=True, teacher="scripted", **overrides):
    benchmark = {"sequences": 20, "max_steps": 40 if cameras else 100}
    benchmark |= {"cameras": ["agentview"] if cameras else []} | overrides.pop("benchmark", {})
    if fault:
        benchmark |= {"name": "faulty_benchmarks:load", "options": {"fault": fault}}
    overrides = {"checkpoints": {"ours": checkpoint}} | overrides
    return lift(benchmark=benchmark, teacher={"source": teacher}, **overrides)


def own(name, weights=BEST, **keys):
    return {"policy": f"zoo.policies:{name}", "weights": weights, **keys}


def in_adapter(fault, checkpoint=SCRIPTED, **keys):
    def make(folder, faulty):
        cameras = checkpoint.get("weights") is not None
        return campaign(checkpoint, fault if faulty else "none", cameras, **keys)

    return make


def misdeclared(checkpoint, true, declared=None):
    def make(folder, faulty):
        stated = {**checkpoint, "contract": declared if faulty else true}
        return campaign(stated, cameras=checkpoint["weights"] is not None)

    return make


def either(faulty_one, healthy_one, **keys):
    return lambda folder, faulty: campaign(faulty_one if faulty else healthy_one, **keys)


def in_data(name):
    def make(folder, faulty):
        return getattr(data_faults, name if faulty else f"{name}_twin")(folder)

    return make, data_faults.CAUSES[name]


def frame(**fields):
    return {"native_keys": True, "images": {CAMERA: {"camera": "agentview", **fields}}}


def poses(rotation):
    return {"action": {"mode": "absolute", "rotation": rotation}}


def unnormalisation_skipped(folder, faulty):
    actions = np.concatenate([take.actions for take in takes(starts=tuple(range(10, 18)))])
    statistics = {"mean": actions.mean(0).tolist(), "deviation": actions.std(0).tolist()}
    return campaign(own("standardised", options=statistics | {"undone": not faulty}))


def physics_drift(folder, faulty):
    recorded = write_hdf5(folder / "data.hdf5", takes())
    return campaign(SCRIPTED, "soft_table" if faulty else "none", False, recorded)


def render_drift(folder, faulty):
    recorded = write_hdf5(folder / "data.hdf5", takes(starts=(0, 1), cameras=("agentview",)))
    checkpoint = DEMO | {"expect": 0.8}
    return campaign(checkpoint, "darker_frames" if faulty else "none", True, recorded)


def _saved(folder, change):
    with np.load(BEST) as stored:
        np.savez(folder / "weights.npz", **change(dict(stored)))
    return str(folder / "weights.npz")


def weights_partly_loaded(folder, faulty):
    def rename(arrays):
        return {f"module.{k}" if faulty and k.endswith("2") else k: v for k, v in arrays.items()}

    return campaign(own("lenient_loader", _saved(folder, rename)))


def wrong_checkpoint(folder, faulty):
    def for_another_robot(arrays):  # whose base, and so its reported hand, is 15 cm to the side
        arrays["centre"][3] += 0.15 * faulty
        return arrays

    return campaign(DEMO | {"weights": _saved(folder, for_another_robot), "expect": 0.8})


def weights_ignored(folder, faulty):
    one = own("fixed_path", options={"path": BEST}) if faulty else DEMO
    early = one | {"weights": str(WEIGHTS / "step-200.npz")}
    return campaign(one, checkpoints={"ours": one, "early": early})


def parts_in_order(folder, faulty):
    keys = ["grip", "move", "turn"] if faulty else ["move", "turn", "grip"]
    return campaign(own("in_named_parts", None, contract={"action": {"keys": keys}}), None, False)


def quaternion_both_ways(folder, faulty):
    order = {} if faulty else {"order": "wxyz"}
    contract = {
        "native_keys": True,
        "state": {"wrist": [{"eef_rotation": "quaternion", **order}]},
        "action": {"mode": "absolute", "rotation": "quaternion", **order},
    }
    return campaign(own("w_first", None, contract=contract), None, False)


def statistics_not_found(folder, faulty):
    benchmark, seen = load_benchmark(BenchmarkSettings(name="robosuite", cameras=[])), []
    with Runner(benchmark) as runner:
        played = [
            runner.evaluate(
                benchmark.teacher(),
                resolve(None, benchmark.conventions, []),
                start,
                watch=lambda simulator: seen.append(dict(simulator.observe())),
            )[0]
            for start in benchmark.sequences()[30:42]
        ]
    keys = [f"robot0_{key}" for key in ("eef_pos", "eef_quat", "gripper_qpos", "gripper_qvel")]
    keys += ["cube_pos", "cube_quat"]
    values = {key: np.array([each[key] for each in seen]) for key in keys}
    values["action"] = np.concatenate([c.actions for each in played for c in each.chunks])
    statistics = {k: [v.mean(0).tolist(), (v.std(0) + 1e-6).tolist()] for k, v in values.items()}
    options = {"statistics": statistics, "prefix": "buffer_" * faulty}
    return campaign(own("on_z_scores", None, options=options), None, False)


def against_recordings(fault):
    def make(folder, faulty):
        recorded = write_hdf5(folder / "data.hdf5", takes(cameras=("agentview",)))
        return campaign(DEMO, fault if faulty else "none", True, recorded)

    return make


def with_option(name, option, faulty_value, healthy_value, **keys):
    def make(folder, faulty):
        options = {option: faulty_value if faulty else healthy_value}
        return campaign(own(name, None, options=options), None, False, **keys)

    return make


SWEEP = "tests/sweep/test_sweep.py::"
DIFFERENT = "tests/gates/test_separate.py::"
ZOO = "tests/zoo/test_sweep_faults.py::"
FAULTS = {
    "gripper-sign-inverted": Fault(
        "action",
        misdeclared(own("gripper_inverted"), {"action": {"gripper": {"open": 1, "close": -1}}}),
        "the gripper inverted",
    ),
    "absolute-read-as-relative": Fault(
        "action",
        in_adapter("always_relative", own("target_poses", None, contract=poses("axis_angle"))),
        "does not execute absolute actions",
    ),
    "unnormalisation-skipped": Fault("action", unnormalisation_skipped, "to be unnormalised"),
    "rotation-layout-mismatch": Fault(
        "action",
        misdeclared(
            own("target_poses", None, options={"rotation": "6d_columns"}),
            poses("6d_columns"),
            poses("6d_interleaved"),
        ),
        "rotation as 6d_columns",
    ),
    "start-state-overwritten": Fault(
        "reset", in_adapter("start_overwritten"), "after any other reset|after the start is set"
    ),
    "start-states-repeat": Fault("reset", in_adapter("starts_repeat"), "episodes repeat one"),
    "start-state-follows-outcome": Fault(
        "reset", in_adapter("start_follows_resets"), "episodes repeat one another"
    ),
    "restored-replay-diverges": Fault(
        "reset", in_adapter("restores_positions_alone"), "snapshot hold velocities"
    ),
    "physics-version-drift": Fault("drift", physics_drift, "physics differs from that of the"),
    "render-drift": Fault("drift", render_drift, "scene is not the training data's"),
    "model-library-drift": Fault("drift", proofs=(ZOO + "test_another_model_library",)),
    "image-flipped": Fault(
        "observation",
        misdeclared(
            own("trained_turned"), frame(orientation="rot180"), frame(orientation="flip_vertical")
        ),
        "orientation rot180",
    ),
    "colour-channels-swapped": Fault("observation", *in_data("colour_channels_swapped")),
    "pixel-range-mismatch": Fault(
        "observation",
        misdeclared(own("trained_on_unit_pixels"), frame(range="0..1")),
        "pixel range 0..1",
    ),
    "crop-mismatch": Fault(
        "observation",
        misdeclared(own("trained_on_crops", options={"area": 0.82}), frame(crop=0.82)),
        "centre crop",
    ),
    "stale-first-frame": Fault(
        "observation", in_adapter("stale_first_frame", DEMO), "stale after a reset"
    ),
    "state-frame-mismatch": Fault(
        "observation", in_adapter("orientation_turned"), "orientation is turned by 90°"
    ),
    "policy-shared-by-workers": Fault(
        "leak", either(own("SmoothedForAll"), own("Smoothed"), sweep={"cores": 2}), "shares state"
    ),
    "fixtures-follow-episode-order": Fault(
        "leak",
        in_adapter("fixture_wanders", benchmark={"suites": ["Door"], "max_steps": 200}),
        "from the start.*each episode gets one",
    ),
    "controller-survives-reset": Fault(
        "leak", in_adapter("gripper_survives_reset"), "from step 1 on.*each episode gets one"
    ),
    "demonstration-truncated": Fault("export", *in_data("demonstration_truncated")),
    "observation-action-off-by-one": Fault("export", *in_data("observation_action_off_by_one")),
    "no-op-filter-loses-task": Fault("export", *in_data("no_op_filter_loses_task")),
    "control-rate-mismatch": Fault("export", *in_data("control_rate_mismatch")),
    "half-written-shard-accepted": Fault(
        "cluster",
        proofs=(
            SWEEP + "test_a_killed_shard_resumes_despite_a_torn_write",
            SWEEP + "test_a_damaged_shard_file_is_planned_again",
        ),
    ),
    "preempted-job-runs-twice": Fault(
        "cluster",
        proofs=(
            "tests/cluster/test_retry_rules.py::test_a_second_copy_of_a_shard_leaves_its_file_alone",
            "tests/cluster/test_cluster_interruptions.py::"
            "test_interruptions_change_nothing[submitit]",
        ),
    ),
    "empty-merge-passes": Fault(
        "cluster", proofs=(SWEEP + "test_aggregation_refuses_a_missing_episode_and_doubles_none",)
    ),
    "all-workers-on-one-gpu": Fault(
        "cluster",
        proofs=(
            "tests/robosuite/test_robosuite_setup.py::"
            "test_the_jobs_first_cuda_device_is_found_in_egls_order",
        ),
    ),
    "failed-job-reports-success": Fault("cluster", proofs=(ZOO + "test_a_swallowed_exception",)),
    "executed-chunk-length-wrong": Fault(
        "timing",
        misdeclared(own("long_chunks", expect=0.8), {"action": {"execute": 8}}),
        "steps of each chunk executed",
    ),
    "oracle-misses-success": Fault("oracle", in_adapter("blind_oracle"), "misses successes"),
    "oracle-too-lenient": Fault("oracle", in_adapter("lenient_oracle"), "is too lenient"),
    "errors-scored-as-failures": Fault("oracle", proofs=(ZOO + "test_errors_are_no_failures",)),
    "weights-partly-loaded": Fault("weights", weights_partly_loaded, "random initial values"),
    "wrong-checkpoint": Fault("weights", wrong_checkpoint, "is for another robot"),
    "instruction-from-file-name": Fault(
        "instruction", in_adapter("instruction_from_file_name"), "not from a file's name"
    ),
    "action-blocks-permuted": Fault(
        "action", in_adapter("gripper_first"), "another order.*gripper from column 0"
    ),
    "action-keys-permuted": Fault(
        "action", parts_in_order, "keys of an action in the order move, turn, grip", listed=False
    ),
    "quaternion-order-both-ways": Fault(
        "observation",
        quaternion_both_ways,
        "expects wrist with quaternion order wxyz; and actions with quaternion order wxyz\\.",
    ),
    "statistics-not-found": Fault(
        "action",
        statistics_not_found,
        "expects [^;]* to be normalised; [^;]* to be unnormalised\\.",
    ),
    "other-home-pose": Fault(
        "reset", against_recordings("other_home_pose"), "from the start pose of the demonstrations"
    ),
    "other-home-pose-and-orientation": Fault(
        "reset",
        against_recordings("other_home_pose_and_orientation"),
        "from the start pose of the demonstrations",
        listed=False,
    ),
    "zeros-for-failed-decodes": Fault(
        "action", with_option("zeros_for_failed_decodes", "share", 0.15, 0), "chunk of exact zeros"
    ),
    "one-instruction-a-batch": Fault(
        "leak",
        with_option(
            "Instructed",
            "shared",
            True,
            False,
            sweep={"cores": 2},
            benchmark={"suites": ["Lift", "Stack"]},
        ),
        "when the instruction of another in its batch changes",
    ),
    "one-port-two-checkpoints": Fault(
        "weights", proofs=(DIFFERENT + "test_two_checkpoints_behind_one_server_are_blocked",)
    ),
    "seeds-change-nothing": Fault(
        "weights",
        lambda folder, faulty: campaign(SCRIPTED, None, False, seeds=[0, 1, 2][: 1 + 2 * faulty]),
        "acts the same under another seed",
    ),
    "other-scene": Fault(
        "drift", against_recordings("red_table"), "scene is not the training data's"
    ),
    "step-limit-too-short": Fault(
        "timing",
        lambda folder, faulty: campaign(
            SCRIPTED, None, False, benchmark={"max_steps": 15 if faulty else 80}
        ),
        "step limit is 15.*teacher needs",
    ),
    "rotation-inverted-by-release": Fault(
        "action",
        proofs=(
            "tests/robosuite/test_robosuite_options.py::"
            "test_the_gate_finds_that_the_published_door_policy_needs_its_rotation_negated",
        ),
    ),
    # More of the same kinds, one for each control that no report above needs.
    "actions-in-metres": Fault(
        "action",
        misdeclared(own("in_metres"), {"action": {"scale": {"position": 1, "rotation": 1}}}),
        "actions in metres",
        listed=False,
    ),
    "frames-lag": Fault("observation", in_adapter("frames_lag", DEMO), "lags", listed=False),
    "memory-survives-reset": Fault(
        "leak",
        either(own("Smoothed", options={"forgets": False}), own("Smoothed")),
        "clears its memory and action queue",
        listed=False,
    ),
    "task-starts-solved": Fault("oracle", in_adapter("starts_solved"), "solved", listed=False),
    "weights-ignored": Fault("weights", weights_ignored, "read the path", listed=False),
}
