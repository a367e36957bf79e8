"""What all commands share: option groups, `--json`, logging and exit statuses."""

import inspect
import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import wraps
from typing import Annotated, Any

import typer

from mcusia_spark import __version__
from mcusia_spark.errors import InputError, McusiaError

Result = dict[str, Any]
Command = Callable[..., Result]

app = typer.Typer(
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


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show it.")] = False) -> None:
    if version:
        typer.echo(f"mcusia-spark {__version__}")
        raise typer.Exit


def command(example: str, show: Callable[[Result], None]) -> Callable[[Command], Command]:
    """Register a function that returns its result. A dataclass parameter is a group of options."""

    def register(function: Command) -> Command:
        own = inspect.signature(function).parameters
        groups = {
            name: inspect.signature(parameter.annotation).parameters
            for name, parameter in own.items()
            if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
        }

        @wraps(function)
        def call(as_json: bool, **given: Any) -> None:
            for name, options in groups.items():
                given[name] = own[name].annotation(**{key: given.pop(key) for key in options})
            with _reported(as_json):
                result = function(**given)
            typer.echo(json.dumps(result)) if as_json else show(result)
            if result.get("problems"):
                with _reported(as_json=False):
                    raise InputError("\n".join(result["problems"]))

        flat = [
            p for name in own for p in (groups[name].values() if name in groups else [own[name]])
        ]
        flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in [*flat, _JSON]]
        call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        app.command(function.__name__.replace("_", "-"), epilog=f"\b\nExample:\n  {example}")(call)
        return function

    return register


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"this needs {error.name}. Install mcusia-spark again with its [{extra}] extra"
        ) from None


@contextmanager
def _reported(as_json: bool) -> Iterator[None]:
    log, handler = logging.getLogger("mcusia"), _Stderr()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    except McusiaError as error:
        log.error("error: %s", error)
        if as_json:
            typer.echo(json.dumps({"error": str(error), "exit_status": error.exit_status}))
        raise typer.Exit(error.exit_status) from None
    finally:
        log.removeHandler(handler)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from mcusia_spark.engine.session import submitted, submitter_jvm

        if submitted():
            # spark-submit merges this process's stderr into stdout; its JVM has the real one.
            submitter_jvm().java.lang.System.err.println(self.format(record))
        else:
            print(self.format(record), file=sys.stderr, flush=True)
