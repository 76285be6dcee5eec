"""What sweepgate/workflow/upstream.py and the executors rely on has not changed.

When a test here fails after an upgrade, read the named code, mend what relies on it, run
`pytest tests/cluster`, and only then put the new digest below and move the pin.
"""

import hashlib
import inspect
import re
import tomllib
from importlib.metadata import version
from pkgutil import resolve_name

import pytest
import snakemake.api  # noqa: F401 (its other modules can be imported only after this one)
from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT

PINNED = ["snakemake", "snakemake-executor-plugin-slurm", "snakemake-interface-executor-plugins"]
PLUGIN, INTERFACE = "snakemake_executor_plugin_slurm", "snakemake_interface_executor_plugins"
RELIED_ON = {
    "snakemake.workflow:Workflow.execute": "ab01c476",
    "snakemake.workflow:Workflow.onstart": "e3ff3d54",
    "snakemake.workflow:Workflow.create_report": "5e9626c7",
    "snakemake.workflow:Workflow._prepare_dag": "ebf5bb8d",
    "snakemake.jobs:Job.prepare": "fd2d6313",
    "snakemake.workflow:Workflow.is_local": "6d623721",
    "snakemake.api:DAGApi.execute_workflow": "525655b9",
    "snakemake.dag:DAG.update_needrun": "2cc7fc07",
    "snakemake.jobs:Job.attempt": "96ea0096",
    "snakemake.jobs:GroupJob.attempt": "3a12a7cd",
    "snakemake.rules:Rule.expand_resources": "bd366635",
    "snakemake.scheduling.job_scheduler:JobScheduler.__init__": "996627fd",
    "snakemake.scheduling.job_scheduler:JobScheduler._handle_error": "255b52a9",
    "snakemake.spawn_jobs:SpawnedJobArgsFactory.general_args": "f3c7e78b",
    f"{INTERFACE}.executors.real:RealExecutor.format_job_exec": "309fc84b",
    f"{INTERFACE}.executors.remote:RemoteExecutor": "766034eb",
    f"{INTERFACE}.registry.plugin:Plugin": "fbbe7be1",
    f"{PLUGIN}:Executor.__post_init__": "a2516401",
    f"{PLUGIN}:Executor.additional_general_args": "5e6fbdad",
    f"{PLUGIN}:Executor.run_jobs": "23713706",
    f"{PLUGIN}:Executor.run_job": "d8a8af5d",
    f"{PLUGIN}:Executor.check_active_jobs": "a15ec905",
    f"{PLUGIN}:Executor.cancel_jobs": "fa5264a5",
    f"{PLUGIN}:Executor.get_partition_arg": "55c3a672",
    f"{PLUGIN}.submit_string:get_submit_command": "8ec37eca",
    f"{PLUGIN}.validation:validate_slurm_extra": "50395561",
}


def digest(name):
    found = resolve_name(name)
    source = inspect.getsource(found.fset or found.fget if isinstance(found, property) else found)
    return hashlib.sha256(source.encode()).hexdigest()[:8]


@pytest.mark.parametrize("name", RELIED_ON)
def test_the_code_is_that_which_was_read(name):
    assert digest(name) == RELIED_ON[name]


@pytest.mark.parametrize("package", PINNED)
def test_the_pin_allows_no_other_minor_release(package):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [pin] = [r.specifier for r in map(Requirement, project["dependencies"]) if r.name == package]
    installed = Version(version(package))
    assert installed in pin
    assert f"{installed.major}.{installed.minor + 1}" not in pin
    assert f"{installed.major}.{installed.minor - 1}.99" not in pin


def test_one_file_reaches_into_snakemake():
    private = re.compile(r"\b(workflow|scheduler|executor)\.(_[a-z]|scheduler|modifier)")
    files = [*(ROOT / "src").rglob("*.py"), *(ROOT / "workflow").rglob("*.smk")]
    assert [file.name for file in files if private.search(file.read_text())] == ["upstream.py"]
