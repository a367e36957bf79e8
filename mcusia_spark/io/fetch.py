"""Download public data sets from their publisher."""

import re
import shutil
import tempfile
import urllib.request
import zipfile
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import Any

from mcusia_spark.errors import InputError, McusiaError

PUBLISHER = "https://files.grouplens.org/datasets"
ARCHIVES = {
    "ml-100k": ("movielens/ml-100k.zip", "ml-100k"),
    "ml-1m": ("movielens/ml-1m.zip", "ml-1m"),
    "ml-latest-small": ("movielens/ml-latest-small.zip", "ml-latest"),
    "ml-latest": ("movielens/ml-latest.zip", "ml-latest"),
    "hetrec-2k": ("hetrec2011/hetrec2011-movielens-2k-v2.zip", "hetrec-2k"),
}
"""For each data set, its archive and the preset that reads it."""

_TIMEOUT_SECONDS = 60
_LICENCE = re.compile(
    r"(?ims)^[^\n]{0,20}licen[sc]e\s*\n[-=]{3,}\s*(.*?)(?=^[-=]*\n?[^\n]+\n[-=]{3,}|\Z)"
)


def fetch(name: str, into: Path, publisher: str = PUBLISHER) -> dict[str, Any]:
    """Unpack a data set into `into/name`, unless that exists, and find its licence."""
    if name not in ARCHIVES:
        raise InputError(f"{name!r} is not one of {', '.join(ARCHIVES)}")
    archive, preset = ARCHIVES[name]
    folder, url = into / name, f"{publisher.rstrip('/')}/{archive}"
    if not folder.exists():
        _download(url, folder)
    readmes = (path for path in sorted(folder.iterdir()) if path.stem.lower() == "readme")
    readme = next((path.read_text("latin-1") for path in readmes), "")
    licence = found[1] if (found := _LICENCE.search(readme)) else readme
    return {"folder": str(folder), "url": url, "preset": preset, "licence": licence.strip()}


def _download(url: str, folder: Path) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            packed, unpacked = Path(scratch, "archive"), Path(scratch, "files")
            with (
                urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
                packed.open("wb") as out,
            ):
                shutil.copyfileobj(reply, out)
            unpacked.mkdir()
            with zipfile.ZipFile(packed) as archive:
                for member in archive.infolist():
                    if not member.is_dir():
                        member.filename = PurePosixPath(member.filename).name
                        archive.extract(member, unpacked)
            unpacked.rename(folder)
    except (OSError, ValueError, HTTPException, zipfile.BadZipFile) as error:
        raise McusiaError(f"cannot fetch {url}: {error}") from None
