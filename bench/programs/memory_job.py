"""A job that allocates all the time: it parses JSON, builds an index, and computes with NumPy."""

import json

import numpy as np


def make_text(batch: int) -> str:
    rows = [
        {"id": batch * 20_000 + i, "name": f"user{i}", "tags": ["a", str(i % 97)], "score": i / 7}
        for i in range(20_000)
    ]
    return json.dumps(rows)


def main() -> None:
    index: dict[str, list[int]] = {}
    for batch in range(60):
        rows = json.loads(make_text(batch))
        for row in rows:
            index.setdefault(row["tags"][1], []).append(row["id"])
        scores = np.array([row["score"] for row in rows])
        for _ in range(40):
            scores = np.sqrt(scores * scores + 1.0)


main()
