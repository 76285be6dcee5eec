"""The demo policy and the scripted teacher, as people's own loaders would wrap them."""

from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from sweepgate.benchmarks._mujoco.conventions import ACTIONS, HAND_TO_GRIP_SITE
from sweepgate.benchmarks.robosuite.teacher import Teacher
from sweepgate.contracts import rotations
from sweepgate.demo import policy as demo

CAMERA = "agentview_image"


def _wrapped(weights, see=lambda frame: frame, answer=lambda chunk: chunk):
    model = demo.load(weights)
    return SimpleNamespace(act=lambda seen: answer(model.act({**seen, CAMERA: see(seen[CAMERA])})))


def gripper_inverted(weights):
    return _wrapped(weights, answer=lambda chunk: chunk * [1, 1, 1, 1, 1, 1, -1])


def standardised(weights, mean, deviation, undone):
    def answer(chunk):
        outputs = (chunk - mean) / deviation
        return outputs * deviation + mean if undone else outputs

    return _wrapped(weights, answer=answer)


def in_metres(weights):
    return _wrapped(weights, answer=lambda chunk: chunk * [*[0.05] * 3, *[0.5] * 3, 1])


def trained_turned(weights):
    """On frames turned by 180°."""
    return _wrapped(weights, see=lambda frame: frame[::-1, ::-1])


def trained_on_unit_pixels(weights):
    return _wrapped(weights, see=lambda frame: np.rint(frame * 255.0))


def trained_on_crops(weights, area):
    """It takes its frame for the middle of the whole one."""

    def shrink(frame):
        side = len(frame)
        margin = round(side * (area**-0.5 - 1) / 2)
        padded = np.pad(frame, [(margin, margin), (margin, margin), (0, 0)], "edge")
        return np.array(Image.fromarray(padded).resize((side, side), Image.Resampling.BILINEAR))

    return _wrapped(weights, see=shrink)


def long_chunks(weights):
    """Of 50 steps, of which only the first 8 were ever trained."""
    return _wrapped(weights, answer=lambda chunk: np.pad(chunk, [(0, 42), (0, 0)], "edge"))


def lenient_loader(weights):
    """Initial values, overwritten by whatever names match."""
    with np.load(weights) as stored:
        model = {
            name.removeprefix("module."): np.random.normal(0, 0.1, stored[name].shape)
            for name in stored
        }
        return demo.Policy(model | {name: stored[name] for name in stored if name in model})


def fixed_path(weights, path):
    return demo.load(path)


def library_dependent(weights):
    """Version 2 of its library normalises the state otherwise."""
    with np.load(weights) as stored:
        factor = 1 if version("stub-model-library") < "2" else 3
        return demo.Policy({**stored, "spread": stored["spread"] * factor})


class Smoothed:
    """It averages each chunk with the one before."""

    def __init__(self, weights, forgets=True):
        self.model, self.forgets, self.last = demo.load(weights), forgets, None

    def reset(self, seed):
        self.last = None if self.forgets else self.last

    def act(self, observation):
        chunk = self.model.act(observation)
        blend = chunk if self.last is None else 0.7 * chunk + 0.3 * self.last
        self.last = chunk
        return blend


class SmoothedForAll(Smoothed):
    """One object, with its memory, for all the simulators of a job."""

    def act_batch(self, observations):
        return [self.act(observation) for observation in observations]


def target_poses(weights, rotation="axis_angle"):
    """The teacher, which reads no frame, asking for poses of the grip site."""
    teacher = Teacher()

    def act(observation):
        step = teacher.act(observation)
        site = Rotation.from_quat(observation["robot0_eef_quat"]) * Rotation.from_quat(
            HAND_TO_GRIP_SITE
        )
        turned = Rotation.from_rotvec(step[3:6] * ACTIONS.rotation_scale) * site
        position = observation["robot0_eef_pos"] + step[:3] * ACTIONS.position_scale
        return np.array([*position, *rotations.encode(turned.as_quat(), rotation), step[6]])

    return SimpleNamespace(act=act)


def in_named_parts(weights):
    teacher = Teacher()

    def act(observation):
        move, turn, grip = np.split(teacher.act(observation), [3, 6])
        return {"move": move, "turn": turn, "grip": grip}

    return SimpleNamespace(act=act)


def w_first(weights):
    """It reads `wrist`, and answers target poses, as w, x, y, z."""
    poses = target_poses(None, "quaternion")

    def act(observation):
        pose = poses.act({**observation, "robot0_eef_quat": np.roll(observation["wrist"], -1)})
        return np.concatenate([pose[:3], np.roll(pose[3:7], 1), pose[7:]])

    return SimpleNamespace(act=act)


def on_z_scores(weights, statistics, prefix):
    """Without its statistics, it neither normalises the state nor unnormalises the actions."""
    teacher, known = Teacher(), {key: np.array(each) for key, each in statistics.items()}
    found = {f"{prefix}{key}": each for key, each in known.items()}
    keys = [key for key in known if key != "action"]

    def model(scores):
        seen = {key: scores[key] * known[key][1] + known[key][0] for key in keys}
        return (teacher.act(seen) - known["action"][0]) / known["action"][1]

    def act(observation):
        scaling = {key: found.get(key, (0, 1)) for key in known}
        scores = model({k: (observation[k] - scaling[k][0]) / scaling[k][1] for k in keys})
        return scores * scaling["action"][1] + scaling["action"][0]

    return SimpleNamespace(act=act)


def zeros_for_failed_decodes(weights, share):
    """The situation is where the cube lies, to the millimetre."""
    teacher = Teacher()

    def act(observation):
        situation = np.abs(1000 + observation["cube_pos"][:2] * 1000).astype(int)
        return teacher.act(observation) * (np.random.default_rng(situation).random() >= share)

    return SimpleNamespace(act=act)


class Instructed:
    """It picks its script by the instruction. `shared`: a batch takes its first member's."""

    def __init__(self, weights, shared):
        self.teacher, self.shared = Teacher(), shared

    def act(self, observation):
        fits = ("stack" in observation["instruction"]) == ("cubeA_pos" in observation)
        return self.teacher.act(observation) * (1 if fits else [-1, -1, 1, 1, 1, 1, 1])

    def act_batch(self, observations):
        first = {"instruction": observations[0]["instruction"]} if self.shared else {}
        return [self.act({**each, **first}) for each in observations]


def noisy(weights, noise, stream, seeded=True, blind=False):
    """The demo policy, or with `blind` the teacher, under its own stream of noise."""
    model = Teacher() if blind else demo.load(weights)
    state = SimpleNamespace(random=np.random.default_rng())

    def reset(seed):
        if seeded:
            state.random = np.random.default_rng([seed, stream])

    def act(observation):
        actions = model.act(observation)
        return np.clip(actions + state.random.normal(0, noise, actions.shape), -1, 1)

    return SimpleNamespace(reset=reset, act=act)
