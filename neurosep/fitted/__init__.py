"""Load the numbers that were fitted to data, which are stored as JSON files in this folder.

The command `python -m benchmarks.fit NAME` fits one set again, and rewrites its file.
"""

import json
import pkgutil
from typing import Any


def fitted(name: str) -> Any:
    """Return the contents of one file of fitted numbers, such as `routing` for routing.json."""
    return json.loads(pkgutil.get_data(__name__, f"{name}.json") or b"")
