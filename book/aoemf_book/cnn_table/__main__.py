"""Trains the 3,000 CNNs and the ResNet-50. An interrupted run resumes."""

import argparse
import sys
from pathlib import Path

from aoemf.experiments._workers import get_worker_count
from aoemf_book.cnn_table.candidates import GRID, Setting
from aoemf_book.cnn_table.export import export_table
from aoemf_book.cnn_table.images import LAYOUT, PER_CLASS, DataError, read_images
from aoemf_book.cnn_table.training import Workspace, train_all
from aoemf_book.paths import BOOK

WORK_DIRECTORY = BOOK / "_cnn_work"


def build_table(
    images: Path | None,
    output_directory: Path,
    work_directory: Path = WORK_DIRECTORY,
    grid: list[Setting] = GRID,
    per_class: dict[str, int] = PER_CLASS,
    source: str = "an image directory",
) -> Workspace:
    """Train on ``images`` (None downloads CIFAR-10), and write the book's two data files."""
    workspace = Workspace(
        work_directory, read_images(images, work_directory / "download", per_class), grid
    )
    train_all(workspace, get_worker_count())
    export_table(workspace, output_directory, source if images else "torchvision's CIFAR-10")
    return workspace


if __name__ == "__main__":
    parser = argparse.ArgumentParser("make cnn-table", description=__doc__)
    parser.add_argument("--images", type=Path, help=f"{LAYOUT}; without it, CIFAR-10 is downloaded")
    parser.add_argument("--source", default="an image directory", help="what the directory holds")
    options = parser.parse_args()
    try:
        build_table(options.images, BOOK / "data", source=options.source)
    except DataError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished networks are saved; the same command resumes.")
