"""What all commands share: groups of options, `--json` and `--outcome`."""

import atexit
import gc
import inspect
import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer

from mcusia_spark import __version__
from mcusia_spark.cli.failures import Commands, reported
from mcusia_spark.cli.libraries import require_libraries
from mcusia_spark.cli.outcome import Outcome
from mcusia_spark.errors import InputError

Result = dict[str, Any]
Command = Callable[..., Result]

app = typer.Typer(
    cls=Commands,
    help="A batch recommender for Apache Spark.",
    epilog="Example: mcusia demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_JSON = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[bool, typer.Option("--json", help="Print one JSON object, and no more.")],
)
_OUTCOME = inspect.Parameter(
    "outcome_file",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None,
        typer.Option("--outcome", metavar="PATH", help="Write how it ended here, as JSON."),
    ],
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Returns on success, since a platform may take any `SystemExit` for a failure."""
    # Python would otherwise look for garbage among all the libraries' objects as it ends.
    atexit.register(gc.freeze)
    # Its caveat is about converting pandas data, and all of ours reaches Spark as Arrow.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    try:
        app(arguments, prog_name="mcusia")
    except SystemExit as ending:
        if ending.code:
            raise


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show it.")] = False) -> None:
    if version:
        typer.echo(f"mcusia-spark {__version__}")
        raise typer.Exit


def command(example: str, show: Callable[[Result], None]) -> Callable[[Command], Command]:
    """Register a function that returns its result. A dataclass parameter is a group of options."""

    def register(function: Command) -> Command:
        command_name = function.__name__.replace("_", "-")
        own = inspect.signature(function).parameters
        groups = {
            name: inspect.signature(parameter.annotation).parameters
            for name, parameter in own.items()
            if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
        }

        @wraps(function)
        def call(as_json: bool, outcome_file: str | None, **given: Any) -> None:
            outcome = Outcome(outcome_file, command_name, given.get("master"))
            for name, options in groups.items():
                given[name] = own[name].annotation(**{key: given.pop(key) for key in options})
            with reported(as_json, outcome):
                require_libraries()
                outcome.running()
                result = function(**given)
            if as_json:
                typer.echo(json.dumps(result))
            else:
                show(result)
            with reported(as_json=False, outcome=outcome):
                if result.get("problems"):
                    raise InputError("\n".join(result["problems"]))
                outcome.succeeded(result)

        flat: list[inspect.Parameter] = []
        for name, parameter in own.items():
            flat += groups[name].values() if name in groups else [parameter]
        flat += [_JSON, _OUTCOME]
        flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
        call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        app.command(command_name, epilog=f"\b\nExample:\n  {example}")(call)
        return function

    return register
