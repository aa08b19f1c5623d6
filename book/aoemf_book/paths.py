"""The directories of the checkout."""

from pathlib import Path

BOOK = Path(__file__).resolve().parents[1]
ROOT = BOOK.parent
STAGED = BOOK / "_build" / "source"  # the executed pages of the current build
