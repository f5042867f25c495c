"""The numbers that were fitted to data. `python -m benchmarks.fit NAME` rewrites each file here."""

import json
import pkgutil
from typing import Any


def fitted(name: str) -> Any:
    return json.loads(pkgutil.get_data(__name__, f"{name}.json") or b"")
