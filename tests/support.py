"""Places that tests and benchmarks share."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MOTEWISE_DATA", ROOT.parent / "shared" / "data")).resolve()
