"""Reasons not to publish a run."""

from typing import Any

from mcusia_spark.config import GateSettings

Manifest = dict[str, Any]


def objections(run: Manifest, current: Manifest | None, settings: GateSettings) -> list[str]:
    if not settings.enabled:
        return []
    found = []
    for name in ("lists", "predicted"):
        if answers := run.get(name):
            if not answers["rows"]:
                found.append("the result is empty: no user has an item left to recommend")
            if answers["not_finite"]:
                found.append(f"{answers['not_finite']:,} scores are not finite")
    for what, measure in (("ratings", _ratings), ("users served", _users_served)):
        if current and measure(run) < (1 - settings.max_drop) * measure(current):
            found.append(
                f"{what} fell from {measure(current):,} in run {current['run_id']} to "
                f"{measure(run):,}, more than gates.max_drop = {settings.max_drop:g} allows"
            )
    floor, quality = settings.min_ndcg, run.get("quality")
    if floor is not None and quality and (ndcg := quality["ndcg"][run["model"]]) < floor:
        found.append(f"held-out nDCG is {ndcg:.4f}, below gates.min_ndcg = {floor:g}")
    return found


def _ratings(run: Manifest) -> int:
    return int(run["data"]["ratings"])


def _users_served(run: Manifest) -> int:
    return int(run["lists"]["users_served"]) if "lists" in run else 0
