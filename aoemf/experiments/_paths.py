"""The directories of cached runs, which environment variables override."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BOOK = ROOT / "book"


def get_cache_directory() -> Path:
    """Return the directory of the runs, references and stamps computed on this machine."""
    default = BOOK / "_cache" if BOOK.is_dir() else Path.home() / ".cache" / "aoemf"
    return Path(os.environ.get("AOEMF_CACHE", default))


def get_results_directory() -> Path:
    """Return the directory of the committed runs and reference files."""
    return Path(os.environ.get("AOEMF_RESULTS", BOOK / "results"))


def get_usage_directory() -> Path | None:
    """Return the directory in which the book's tools collect the requested runs, if any."""
    directory = os.environ.get("AOEMF_USED")
    return Path(directory) if directory else None
