import sys

from sweepgate.base.manifest import read_manifest
from sweepgate.run.run import RESULTS

if not read_manifest(RESULTS / snakemake.wildcards.campaign)["ok"]:
    sys.exit("A gate blocks or an episode has no result, so the rules that need them do not run.")
