"""Snakemake's `--executor submitit`: SLURM job arrays, with a limit on how many tasks run at once.

Every start of Snakemake imports this package, so submitit itself is imported only when it is used.
"""

from dataclasses import dataclass, field

from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase

from snakemake_executor_plugin_submitit.executor import Executor

__all__ = ["Executor", "ExecutorSettings", "common_settings"]


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    parallelism: int = field(
        default=100, metadata={"help": "How many jobs may run at once, over all arrays."}
    )
    array_size: int = field(
        default=1000,
        metadata={"help": "The most tasks in one array. SLURM's MaxArraySize lowers it."},
    )


common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)
