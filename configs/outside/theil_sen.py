"""A method for stickbreak, in Python. To use your own estimator, change only `estimate`."""

import json
import random
import sys
import time
from contextlib import redirect_stdout
from itertools import combinations
from statistics import median
from typing import Any


def estimate(data: dict[str, list[float]], request: dict[str, Any]) -> dict[str, Any]:
    """Theil and Sen's line. `se`, `lower` and `upper` are optional."""
    points = list(zip(data["x1"], data["y"]))
    slope = median((y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in combinations(points, 2) if x1 != x2)
    return {"estimate": [median(y - slope * x for x, y in points), slope]}


for line in sys.stdin:
    request = json.loads(line)
    random.seed(request["seed"])
    start = time.process_time()
    try:
        with redirect_stdout(sys.stderr):  # Only replies may reach standard output.
            reply = estimate(request["data"], request)
    except Exception as error:  # noqa: BLE001
        reply = {"error": repr(error)}
    reply |= {"id": request["id"], "seconds": time.process_time() - start}
    print(json.dumps(reply), flush=True)
