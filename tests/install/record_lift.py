"""Write demo.hdf5 with the installed robosuite's own recorder, and the scripted teacher's hands."""

import json

from sweepgate.benchmarks._mujoco.releases import env_settings
from sweepgate.benchmarks._mujoco.stack import import_robosuite, seeded
from sweepgate.benchmarks.robosuite.teacher import Teacher

robosuite = import_robosuite()

from robosuite.scripts.collect_human_demonstrations import (  # noqa: E402
    gather_demonstrations_as_hdf5,
)
from robosuite.wrappers import DataCollectionWrapper  # noqa: E402

settings = {"env_name": "Lift", "robots": ["Panda"], **env_settings(seed=1)}
info = json.dumps(settings)
with seeded(1):
    stock = robosuite.make(**settings, has_offscreen_renderer=False, use_camera_obs=False)
    env = DataCollectionWrapper(stock, "raw")
    for _ in range(2):
        env.reset()
        observation = stock._get_observations(force_update=True)
        for _ in range(50):
            observation, *_ = env.step(Teacher().act(observation))
    env.close()
gather_demonstrations_as_hdf5("raw", ".", info)
