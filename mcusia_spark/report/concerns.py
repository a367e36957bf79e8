"""What a person should look at first."""

from collections.abc import Iterator

from mcusia_spark.artifacts.manifest import Manifest
from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import load_config

# Shares at which something is worth a look, though no gate would refuse it.
_MANY_FALLBACKS = 0.2
_MANY_MISSING = 0.2
_LITTLE_KEPT = 0.3
_BASELINES = ("trending", "history", "popular")
# The fingerprint is of the interactions; the rest tell the other tables apart.
_SAME_DATA = ("fingerprint", "users", "items", "item_attributes")
# These change which items count as right answers.
_SAME_LISTS = ("allow_rated", "only_rated", "allow_events")


def is_of_run(evaluation: Json, run: Manifest) -> bool:
    """Whether an evaluation measured this run's model, with its settings, on its data."""
    if not run.data.get("fingerprint") or run.model not in evaluation["models"]:
        return False
    measured = load_config(evaluation["settings"], {"model.name": run.model})
    served = load_config(run.settings)
    return (
        all(evaluation["data"].get(key) == run.data[key] for key in _SAME_DATA)
        and measured.model == served.model
        and all(getattr(measured.lists, key) == getattr(served.lists, key) for key in _SAME_LISTS)
    )


def concerns(run: Manifest, evaluation: Json | None, change: Json | None) -> list[str]:
    found = [f"This run was refused: {objection}." for objection in run.gates]
    if not run.settings["gates"]["enabled"]:
        found.append("The gates were off for this run.")
    found += [f"A gate would have refused it: {objection}." for objection in run.overridden]
    found += run.notes
    found += _of_inputs(run)
    if run.lists and run.lists.fallback_share > _MANY_FALLBACKS:
        found.append(
            f"{run.lists.fallback_share:.0%} of the rows come from fallbacks, not the model."
        )
    if change and change["kept"] is not None and change["kept"] < _LITTLE_KEPT:
        found.append(f"Only {change['kept']:.0%} of a list's items were in it in the last run.")
    found += _of_quality(run, evaluation)
    return found


def _of_inputs(run: Manifest) -> Iterator[str]:
    for name, account in run.inputs.items():
        if account["set_aside"]:
            yield f"Rows of {name} set aside as unreadable: {account['set_aside']:,}."
        if account.get("missing_share", 0) > _MANY_MISSING:
            yield f"{account['missing_share']:.0%} of the active {name} are not in their table."
        if new := account.get("of_items_new_since_fit"):
            yield f"Rows about items that are newer than the model: {new:,}."


def _of_quality(run: Manifest, evaluation: Json | None) -> Iterator[str]:
    models = evaluation["models"] if evaluation else {}
    ndcg = {
        name: row["metrics"]["ndcg"]["value"]
        for name, row in models.items()
        if "ndcg" in row["metrics"]
    }
    if run.model not in ndcg and run.quality:
        ndcg = run.quality["ndcg"]
    better = [name for name in _BASELINES if ndcg.get(name, 0) > ndcg.get(run.model, 1)]
    if better:
        yield f"On held-out data this model ranks worse than {' and '.join(better)}."
