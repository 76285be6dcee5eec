"""Has robomimic's trainer clone the episodes in FOLDER/demo.hdf5: FOLDER STEPS [CAMERA]"""

import shutil
import sys
from pathlib import Path

import torch
from robomimic.config import config_factory
from robomimic.scripts.train import train

torch.set_num_threads(1)
folder, steps, *camera = sys.argv[1:]
config = config_factory("bc")
with config.values_unlocked():
    config.experiment.validate = config.experiment.rollout.enabled = False
    config.experiment.logging.log_tb = config.experiment.logging.terminal_output_to_txt = False
    config.experiment.epoch_every_n_steps, config.experiment.save.every_n_epochs = int(steps), 1
    config.experiment.rollout.horizon = 80
    config.train.data = [{"path": f"{folder}/demo.hdf5"}]
    config.train.output_dir, config.train.num_epochs = f"{folder}/trained", 1
    config.train.hdf5_load_next_obs, config.train.hdf5_normalize_obs = False, not camera
    config.train.batch_size = 4 if camera else 100
    config.algo.actor_layer_dims = 128, 128
    config.algo.optim_params.policy.learning_rate.initial = 1e-3
    config.observation.modalities.obs.rgb = [f"{name}_image" for name in camera]
train(config, torch.device("cpu"))
[saved] = Path(folder).glob("trained/**/model_epoch_1.pth")
shutil.move(saved, Path(folder, "model.pth"))
shutil.rmtree(Path(folder, "trained"))
