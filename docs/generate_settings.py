"""Write docs/settings.md and conf/default.toml from the settings classes."""

import json
import textwrap
from pathlib import Path
from typing import Any

from mcusia_spark.config import Config, TableSettings

ROOT = Path(__file__).resolve().parent.parent
INTRODUCTION = """\
# Settings

<!-- Written by docs/generate_settings.py. Change the classes in mcusia_spark/config instead. -->

Later sources win: a preset, a saved model's settings, `--config FILE.toml`, each
`--set key=value`, then flags such as `--top-n`. A misspelt key or a value out of range exits with
status 2 and names the key. [conf/default.toml](../conf/default.toml) lists the defaults.
"""
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def sections() -> dict[str, Any]:
    config = Config()
    named = {name: value for name, value in config if name != "seed"}
    return {"": config, "input": named.pop("input"), "input.ratings": TableSettings(), **named}


def settings_of(section: Any) -> list[tuple[str, Any, str, str]]:
    """Each setting's name, default, allowed values and meaning."""
    schema, found = section.model_json_schema()["properties"], []
    for name, value in section:
        if not hasattr(value, "model_dump"):
            own = schema[name].get("anyOf", [schema[name]])[0]
            choices = [f"`{choice}`" for choice in own.get("items", own).get("enum", [])]
            bounds = [f"{sign} {own[key]:,}" for key, sign in BOUNDS.items() if key in own]
            found.append((name, value, ", ".join(choices + bounds), schema[name]["description"]))
    return found


def page() -> str:
    lines = [INTRODUCTION]
    for title, section in sections().items():
        lines += [f"## `[{title}]`" if title else "## Top level", ""]
        if isinstance(section, TableSettings):
            tables = [f"`{name}`" for name, value in Config().input if value == section]
            lines += [f"Every table has these settings: {', '.join(tables)}.", ""]
        lines += ["| setting | default | allowed | meaning |", "|---|---|---|---|"]
        for name, value, allowed, meaning in settings_of(section):
            default = "unset" if value is None else f"`{json.dumps(value)}`"
            lines.append(f"| `{name}` | {default} | {allowed} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


def defaults() -> str:
    lines = ["# Every setting at its default. Written by docs/generate_settings.py.", ""]
    for title, section in sections().items():
        lines += [f"[{title}]"] if title else []
        for name, value, _, meaning in settings_of(section):
            lines += textwrap.wrap(meaning, 98, initial_indent="# ", subsequent_indent="# ")
            # A stated value would override a preset's, so the input's stay commented out.
            mark = "# " if value is None or title.startswith("input") else ""
            lines += [f"{mark}{name} = {'...' if value is None else json.dumps(value)}", ""]
    return "\n".join(lines)


FILES = {ROOT / "docs" / "settings.md": page, ROOT / "conf" / "default.toml": defaults}

if __name__ == "__main__":
    for path, content in FILES.items():
        path.write_text(content(), "utf-8")
