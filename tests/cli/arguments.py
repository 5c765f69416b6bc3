"""What the command line's tests pass to it."""

import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
HOUSES, NEW_SALES = EXAMPLES / "houses.csv", EXAMPLES / "new_sales.csv"
FIT = ["--target", "price", "--basis", "linear"]
COMMAND = [sys.executable, "-m", "ridgebeam"]
