"""Corruptions of a sound policy or of its campaign, and a case made of some of them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from perf.blind.policies import Sound, training_data
from perf.blind.robots import ROBOTS

TRAINED = 6000  # steps


@dataclass
class Corruption:
    """`places` are the keys, parts and settings that a true cause may name."""

    name: str
    places: set[str]
    inputs: dict[str, Callable] = field(default_factory=dict)  # what the model makes of each key
    outputs: Callable = np.asarray
    lag: int = 0
    benchmark: dict = field(default_factory=dict)
    order: int = 0  # those of the outputs apply in this order


def of_a_key(random, case):
    seen = training_data(case.robot)[0]
    keys = [k for k in seen if k not in ("fingers", *["block"] * case.policy["vision"])]
    key = str(random.choice(keys))
    size = seen[key].shape[1]
    signs = np.where(np.arange(size) == random.integers(size), -1, 1)
    order = _exchange(random, size)
    shift = random.normal(0, 3, size) * seen[key].std(axis=0).max()
    options = {
        "a column negated": lambda v: v * signs,
        "two columns exchanged": lambda v: v[order],
        "another origin": lambda v: v - shift,
    }
    if key == "wrist":
        options = {"w first": lambda v: np.roll(v, -1), "inverse": lambda v: v * [-1, -1, -1, 1]}
    elif key in ("angle", "joints") or case.robot == "two arms":
        options["degrees"] = np.radians
    else:
        options["millimetres"] = lambda v: v / 1000
    name = str(random.choice(list(options)))
    return Corruption(f"{key}: {name}", {key}, {key: options[name]})


def _exchange(random, size):
    order = np.arange(size)
    if size > 1:
        a, b = random.choice(size, 2, replace=False)
        order[[a, b]] = b, a
    return order


def of_the_frame(random, case):
    options = {
        "upside down": lambda frame: frame[::-1],
        "mirrored": lambda frame: frame[:, ::-1],
        "turned": lambda frame: frame[::-1, ::-1],
        "bgr": lambda frame: frame[..., ::-1],
    }
    name = str(random.choice(list(options)))
    return Corruption(f"image: {name}", {"image"}, {"image": options[name]})


def of_a_part(random, case):
    space = ROBOTS[case.robot].conventions.actions
    part = space.parts[random.integers(len(space.parts))]
    own, size = space.columns(part), part.size
    signs, order = (
        np.where(np.arange(size) == random.integers(size), -1, 1),
        _exchange(random, size),
    )
    factor, angle = random.choice([0.05, 0.1, 0.2, 8, 20]), random.uniform(0.9, 2.4)
    turn = np.array(
        [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]]
    )
    shift = random.normal(0, 0.4, size)
    options = {
        "negated": np.negative,
        "a column negated": lambda v: v * signs,
        "two columns exchanged": lambda v: v[:, order],
        "an offset": lambda v: v + shift,
    }
    if part.kind == "gripper":
        options = {"inverted": lambda v: part.open + part.close - v}
        if part.open == -1:
            options |= {"0 to 1": lambda v: (v + 1) / 2, "1 to 0": lambda v: (1 - v) / 2}
    elif part.is_target:
        options["degrees"] = np.degrees
    else:
        options[f"times {factor:g}"] = lambda v: v * factor
        options |= {"turned": lambda v: v @ turn} if part.kind == "position" else {}
    name = str(random.choice(list(options)))

    def outputs(rows):
        rows = rows.copy()
        rows[:, own] = options[name](rows[:, own])
        return rows

    return Corruption(f"action {part.name}: {name}", {f"action {part.name}"}, outputs=outputs)


def of_the_layout(random, case):
    space = ROBOTS[case.robot].conventions.actions
    parts = [space.parts[n] for n in random.permutation(len(space.parts))]
    columns = np.concatenate([space.columns(part) for part in parts])
    return Corruption("layout", {"layout"}, outputs=lambda rows: rows[:, columns], order=2)


def of_the_statistics(random, case):
    seen, actions = training_data(case.robot)
    space = ROBOTS[case.robot].conventions.actions
    centre, spread = actions.mean(axis=0), actions.std(axis=0) + 1e-3
    places = {f"action {part.name}" for part in space.parts}
    corruption = Corruption(
        "z-scores out", places, outputs=lambda r: (r - centre) / spread, order=1
    )
    if random.random() < 0.5:
        corruption.name, corruption.places = "z-scores in and out", places | set(seen)
        corruption.inputs = {
            key: lambda v, own=own: v * (own.std(axis=0) + 1e-3) + own.mean(axis=0)
            for key, own in seen.items()
        }
    return corruption


def of_the_timing(random, case):
    lag = int(random.integers(2, 5))
    return [
        Corruption(f"lag of {lag}", {"lag"}, lag=lag),
        Corruption("long chunks", {"execute"}, outputs=lambda r: np.tile(r[:1], (20, 1)), order=3),
        Corruption(
            "step limit", {"step_limit"}, benchmark={"max_steps": int(random.integers(3, 7))}
        ),
    ][random.integers(3)]


def of_the_data(random, case):
    if case.policy["vision"] and random.random() < 0.5:
        return Corruption("another table", {"scene"}, benchmark={"table": [170, 110, 60]})
    return Corruption("another home", {"home"}, benchmark={"home": float(random.uniform(0.4, 0.9))})


class Case:
    """`kind` is `healthy`, `noisy`, `weak`, or the number of corruptions of a healthy policy."""

    def __init__(self, seed, kind):
        random = np.random.default_rng([seed, 1])
        self.robot = str(random.choice(["arm", "arm", "two arms", "drone"]))
        learned, weak = random.random() < 0.5, kind == "weak"
        self.teacher = random.choice(["scripted", "recorded", None], p=[0.4, 0.35, 0.25])
        self.policy = {
            "robot": self.robot,
            "steps": int(random.choice([20, 60, 150, 400]) if weak else TRAINED) * learned or None,
            "seed": int(random.integers(100 if weak else 2)),
            "gain": random.uniform(0.8, 1.3),
            "noise": random.uniform(0.1, 0.4) if kind == "noisy" else random.choice([0, 0.05]),
            "vision": self.robot == "arm" and random.random() < 0.5,
            "chunk": 1,
            "blind": random.uniform(0.3, 0.95) * (weak and not learned),
        }
        makers = [of_a_key] * 3 + [of_a_part] * 5 + [of_the_statistics, of_the_timing]
        makers += [of_the_frame] * 2 * self.policy["vision"] + [of_the_layout] * (
            self.robot != "drone"
        )
        makers += [of_the_data] * (self.robot == "arm" and self.teacher == "recorded")
        self.corruptions = []
        while isinstance(kind, int) and len(self.corruptions) < kind:
            new = makers[random.integers(len(makers))](random, self)
            if not new.places & self.places:
                self.corruptions.append(new)

    @property
    def places(self):
        return {place for each in self.corruptions for place in each.places}

    def __str__(self):
        style = "learned" if self.policy["steps"] else "script"
        style += ", vision" * self.policy["vision"]
        names = " + ".join(each.name for each in self.corruptions)
        return f"{self.robot} ({style}; teacher {self.teacher}) {names}"


class Corrupted(Sound):
    """The campaign's policy. With `twin`, it is the same without the corruptions.

    Without `lags`, its delay has been mended.
    """

    def __init__(self, weights, seed, kind, twin, lags):
        case = Case(seed, kind)
        super().__init__(**case.policy)
        kept = [each for each in case.corruptions if not twin and (lags or not each.lag)]
        self.corruptions = sorted(kept, key=lambda each: each.order)

    def reset(self, seed):
        super().reset(seed)
        self.answers = deque(maxlen=1 + sum(each.lag for each in self.corruptions))

    def act(self, observation):
        seen = {key: observation[key] for key in observation if key != "image" or self.vision}
        for corruption in self.corruptions:
            seen |= {key: read(seen[key]) for key, read in corruption.inputs.items()}
        rows = super().act(seen)
        for corruption in self.corruptions:
            rows = corruption.outputs(rows)
        self.answers.append(rows)
        return self.answers[0]
