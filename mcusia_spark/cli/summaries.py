"""What several commands print alike: their inputs, and a published run."""

from mcusia_spark.cli.app import Result
from mcusia_spark.cli.terminal import records, say

_ROW_COUNTS = (
    "rows",
    "used",
    "merged",
    "guests",
    "filtered",
    "blank",
    "without_rating",
    "without_signal",
    "set_aside",
)
_ALWAYS_SHOWN = ("rows", "used", "set_aside")


def show_run(result: Result) -> None:
    show_inputs(result)
    if lists := result.get("lists"):
        say(
            f"{lists['users_served']:,} users have lists. "
            f"Short lists: {lists['users_with_short_lists']:,}. "
            f"Users with nothing left to list: {lists['users_without_lists']:,}. "
            f"{lists['fallback_share']:.1%} of the rows come from fallbacks."
        )
    say(*result["notes"])
    say(*(f"The gates were off, though {objection}." for objection in result["overridden"]))
    say(f"Published run {result['run_id']} ({result['model']}):")
    say(*(f"  {result[name]}" for name in result["tables"]))


def show_inputs(result: Result) -> None:
    accounts = result["inputs"]
    shown = [
        count
        for count in _ROW_COUNTS
        if count in _ALWAYS_SHOWN or any(account.get(count) for account in accounts.values())
    ]
    records(
        [
            {"input": name}
            | {count: f"{account.get(count, 0):,}" for count in shown}
            | {"unmatched ids": _unmatched(account)}
            for name, account in accounts.items()
        ]
    )
    say(sizes(result["data"]))


def sizes(data: Result) -> str:
    who_and_what = f"{data['users']:,} users, {data['items']:,} items."
    if data["feedback"] == "ratings":
        low, high = data["scale"]
        return f"{data['ratings']:,} ratings from {low:g} to {high:g}, {who_and_what}"
    events = data.get("events", data["ratings"])
    return f"{events:,} events on {data['ratings']:,} user-item pairs, {who_and_what}"


def noun(data: Result) -> str:
    return "ratings" if data["feedback"] == "ratings" else "events"


def _unmatched(account: Result) -> str:
    if account.get("unmatched_share") is None:
        return ""
    return f"{account['unmatched']:,} ({account['unmatched_share']:.1%})"
