"""CIFAR-10, or a directory laid out like it, as three splits of 32 x 32 images."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torchvision.datasets import CIFAR10, ImageFolder
from torchvision.datasets.folder import is_image_file

SIDE = 32
# Only the held-out split, cut from unused training images, may influence training.
PER_CLASS = {"train": 1000, "held_out": 200, "test": 1000}
LAYOUT = "a directory with train/<class>/<image> and test/<class>/<image>"


class DataError(Exception):
    """The images are missing or unusable; the message says what to do."""


class Split(NamedTuple):
    images: torch.Tensor  # (image, channel, row, column), standardised, channels last
    labels: torch.Tensor


class _VisibleImages(ImageFolder):
    """Skips hidden files and directories, such as ``._0.png`` and ``.ipynb_checkpoints``."""

    def __init__(self, root: Path) -> None:
        def is_visible_image(path: str) -> bool:
            return is_image_file(path) and not any(
                map(_is_hidden, Path(path).relative_to(root).parts)
            )

        super().__init__(root, is_valid_file=is_visible_image)

    def find_classes(self, directory: str | Path) -> tuple[list[str], dict[str, int]]:
        classes = [name for name in super().find_classes(directory)[0] if not _is_hidden(name)]
        return classes, {name: index for index, name in enumerate(classes)}


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__"))  # "__" for __MACOSX and __pycache__


def read_images(
    directory: Path | None, download_directory: Path, per_class: dict[str, int]
) -> dict:
    """Return the first images of each class as ``<split>_images`` and ``<split>_labels`` arrays."""
    train, test = _open_directory(directory) if directory else _download_cifar10(download_directory)
    if train.classes != test.classes:
        raise DataError(f"train/ has the classes {train.classes} but test/ has {test.classes}.")
    arrays = {"classes": np.array(train.classes)}
    for split, source, skip in [
        ("train", train, 0),
        ("held_out", train, per_class["train"]),
        ("test", test, 0),
    ]:
        rows = _select_rows_per_class(source, split, skip, skip + per_class[split])
        arrays[f"{split}_images"] = np.stack([_read_pixels(source, row) for row in rows])
        arrays[f"{split}_labels"] = np.array(source.targets, dtype=np.uint8)[rows]
    return arrays


@cache
def load_split(path: Path, split: str, device: str) -> Split:
    """Return one split of the arrays saved from `read_images`, loaded once per process."""
    with np.load(path) as arrays:
        images = torch.from_numpy(arrays[f"{split}_images"]).to(device)
        labels = torch.from_numpy(arrays[f"{split}_labels"]).to(device)
    # CIFAR-10's pixels have a mean near 0.47 and a deviation near 0.25.
    return Split(((images / 255 - 0.47) / 0.25).permute(0, 3, 1, 2), labels.long())


def select_images(images: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Select images as whole blocks of memory, which keeps them channels last."""
    return images.permute(0, 2, 3, 1).index_select(0, rows).permute(0, 3, 1, 2)


@torch.no_grad()
def compute_outputs(network: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    network.eval()
    return torch.cat([network(batch) for batch in images.split(250)])


def compute_accuracy(network: torch.nn.Module, split: Split) -> float:
    return (compute_outputs(network, split.images).argmax(1) == split.labels).double().mean().item()


def _download_cifar10(root: Path) -> list[CIFAR10]:
    try:
        return [CIFAR10(root, train=train, download=True) for train in (True, False)]
    except (OSError, RuntimeError) as error:
        raise DataError(
            f"CIFAR-10 could not be downloaded ({error}). Check the connection, "
            f"or run `make cnn-table IMAGES=...` with {LAYOUT}."
        ) from error


def _open_directory(directory: Path) -> list[ImageFolder]:
    try:
        return [_VisibleImages(directory.expanduser() / split) for split in ("train", "test")]
    except OSError as error:
        raise DataError(f"No images in {directory} ({error}). IMAGES must be {LAYOUT}.") from error


def _select_rows_per_class(
    source: CIFAR10 | ImageFolder, split: str, start: int, stop: int
) -> list:
    rows = []
    for label, name in enumerate(source.classes):
        class_rows = np.flatnonzero(np.array(source.targets) == label)
        if len(class_rows) < stop:
            raise DataError(
                f"The {split} split needs {stop} images of class {name!r} in {source.root}, "
                f"which has {len(class_rows)}. Add the missing images."
            )
        rows.extend(class_rows[start:stop])
    return rows


def _read_pixels(source: CIFAR10 | ImageFolder, row: int) -> np.ndarray:
    try:
        return np.asarray(source[row][0].resize((SIDE, SIDE)))
    except OSError as error:
        raise DataError(
            f"{source.samples[row][0]} cannot be read as an image. Replace or delete it."
        ) from error
