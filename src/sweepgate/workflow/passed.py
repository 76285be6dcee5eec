"""`python -m sweepgate.workflow.passed FOLDER` fails unless the campaign there has passed."""

import sys
from pathlib import Path

from sweepgate.base.manifest import read_manifest

if __name__ == "__main__" and not read_manifest(Path(sys.argv[1]))["ok"]:
    sys.exit("A gate blocks or an episode has no result, so the rules that need them do not run.")
