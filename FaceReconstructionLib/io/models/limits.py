"""The table of limits as a file of its own. The starter model's serves any model that has measured none."""

import json
from functools import cache
from pathlib import Path

from ...models.head.limits import Limit, Limits

STARTER_LIMITS = Path(__file__).parents[2] / "data" / "starter-limits.json"


@cache
def starter_limits() -> Limits:
    def as_limit(entry: dict[str, float]) -> object:
        return Limit(**entry) if "usual" in entry else entry

    return json.loads(STARTER_LIMITS.read_bytes(), object_hook=as_limit)
