"""What a cluster offers this user: partitions, GPU types, accounts and limits."""

import getpass
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from sweepgate.base import slurm
from sweepgate.sweep.jobs import to_minutes

# In sinfo's `gpu:a100:4(S:0-1),shard:8`.
GPUS = re.compile(r"(?:^|,)gpu:(?:([^:,(]+):)?(?:no_consume:)?(\d+)")
ACCESS = ("AllowAccounts", "DenyAccounts", "AllowQos", "DenyQos")


@dataclass(frozen=True)
class Limits:
    """None: there is none, or SLURM does not say."""

    minutes: int | None = None
    queued: int | None = None  # jobs, waiting or running

    def __and__(self, other: "Limits") -> "Limits":
        return Limits(_least(self.minutes, other.minutes), _least(self.queued, other.queued))


@dataclass
class Partition:
    name: str
    is_default: bool
    minutes: int | None
    qos: str | None = None  # its own, whose limits hold beside the job's
    nodes: int = 0
    gpus: Counter[str] = field(default_factory=Counter)  # by type; "" where they have none
    access: dict[str, list[str]] = field(
        default_factory=dict
    )  # such as AllowAccounts, if it is set


@dataclass(frozen=True)
class Association:
    """An account of the user's."""

    account: str | None  # None: SLURM's default
    partition: str | None = None  # the only one that it holds for
    qos: tuple[str, ...] = ()  # the default is first
    limits: Limits = Limits()


class Site:
    """It asks SLURM only for what is needed."""

    @cached_property
    def partitions(self) -> list[Partition]:
        return _partitions()

    @cached_property
    def associations(self) -> list[Association]:
        """The default account is first."""
        return _associations()

    @cached_property
    def qos(self) -> dict[str, Limits]:
        table = _table(["qos"], "name,maxwall,maxsubmitpu,maxsubmitpa,grpsubmit")
        return {name: _limits(wall, queued) for name, wall, *queued in table}

    def obstacle(
        self, partition: Partition, account: str | None, qos: str | None, minutes: int | None
    ) -> str | None:
        """Why a job would never start there. Unless a site sets EnforcePartLimits, SLURM takes such
        a job, also with `--test-only`. None if nothing is known to stand in the way."""
        if minutes and partition.minutes and minutes > partition.minutes and not self._may_exceed:
            return (
                f"the partition {partition.name} allows {partition.minutes} minutes "
                f"(`max_runtime: {partition.minutes}` among the profile's resources shortens a job)"
            )
        if not partition.access:
            return None
        account = (account or next((each.account for each in self.associations), "") or "").lower()
        own = (each.qos for each in self.associations if each.account == account and each.qos)
        qos = (qos or next(own, [""])[0]).lower()
        for key, listed in partition.access.items():
            name = account if key.endswith("Accounts") else qos
            if not name or (name in listed) == key.startswith("Allow"):
                continue
            if key == "AllowAccounts" and self._may_inherit(name, listed):
                continue
            return f"the partition {partition.name} has {key}={','.join(listed)}, which bars {name}"
        return None

    @cached_property
    def _may_exceed(self) -> bool:
        """Whether some QOS overrides a partition's time limit."""
        return any("PartitionTimeLimit" in flags for (flags,) in _table(["qos"], "flags"))

    @cached_property
    def _parents(self) -> dict[str, str]:
        return {name: above for name, above in _table(["assoc"], "account,parentname") if above}

    def _may_inherit(self, account: str, allowed: list[str]) -> bool:
        """Later releases of SLURM also allow the accounts below an allowed one."""
        for _ in self._parents:
            if account in allowed or account not in self._parents:
                break
            account = self._parents[account]
        return account in allowed or account != "root"  # short of the root, the tree is hidden


def _partitions() -> list[Partition]:
    found: dict[str, Partition] = {}
    for row in slurm.rows("sinfo", "--noheader", "--exact", "-o%P|%a|%l|%D|%G"):
        if len(row) == 5 and row[1] in ("up", "down"):  # one that is down still queues jobs
            name, nodes = row[0].rstrip("*"), int(row[3])
            new = Partition(name, row[0].endswith("*"), to_minutes(row[2]))
            partition = found.setdefault(name, new)
            partition.nodes += nodes
            for model, count in GPUS.findall(row[4]):
                partition.gpus[model] += int(count) * nodes
    for line in (slurm.ask("scontrol", "--oneliner", "show", "partition") or "").splitlines():
        settings = dict(re.findall(r"(\w+)=(?!(?:ALL|N/A)(?: |$))(\S+)", line))
        if (name := settings.get("PartitionName", "")) in found:
            found[name].qos = settings.get("QoS")
            found[name].access = {
                k: settings[k].lower().split(",") for k in ACCESS if k in settings
            }
    return list(found.values())


def _associations() -> list[Association]:
    """Many sites keep sacctmgr from users, and some sshare too."""
    user = getpass.getuser()
    cluster = re.search(r"ClusterName\s*=\s*(\S+)", slurm.ask("scontrol", "show", "config") or "")
    where = [f"user={user}", *([f"cluster={cluster[1]}"] if cluster else [])]
    found = []
    for account, partition, default, allowed, wall, *queued in _table(
        ["assoc", *where], "account,partition,defaultqos,qos,maxwall,maxsubmit,grpsubmit"
    ):
        names = sorted(filter(None, allowed.split(",")), key=lambda name: name != "normal")
        qos = tuple(dict.fromkeys(filter(None, [default, *names])))
        found.append(Association(account, partition or None, qos, _limits(wall, queued)))
    if not found:
        shares = slurm.rows("sshare", "--noheader", "--parsable2", "--Users", "--format=account")
        found = [Association(None), *(Association(row[0].strip()) for row in shares)]
    defaults = _table(["user", user], "defaultaccount")
    return sorted(found, key=lambda association: [association.account] not in defaults)


def _table(what: list[str], columns: str) -> list[list[str]]:
    rows = slurm.rows("sacctmgr", "--noheader", "--parsable2", "show", *what, f"format={columns}")
    return [row for row in rows if len(row) == len(columns.split(","))]


def _limits(wall: str, queued: list[str]) -> Limits:
    return Limits(to_minutes(wall), _least(*(int(count) for count in queued if count.isdecimal())))


def _least(*amounts: int | None) -> int | None:
    return min((amount for amount in amounts if amount is not None), default=None)
