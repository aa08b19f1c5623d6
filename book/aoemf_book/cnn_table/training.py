"""Runs all the training on every core, saving each model as it finishes."""

import hashlib
import os
from pathlib import Path

import joblib
import numpy as np
import torch
from tqdm import tqdm

from aoemf._io.atomic_write import atomic_path
from aoemf_book.cnn_table.candidates import EPOCHS, Setting, train_candidate
from aoemf_book.cnn_table.images import Split, compute_accuracy, compute_outputs, load_split
from aoemf_book.cnn_table.resnet import pretrain_resnet

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GPU_WORKERS = 4  # the networks are too small for one process to fill a GPU


class Workspace:
    """The working directory for one set of images, one grid and one kind of device."""

    def __init__(self, root: Path, arrays: dict, grid: list[Setting]) -> None:
        pixels = b"".join(array.tobytes() for array in arrays.values())
        self.images_sha256 = hashlib.sha256(pixels).hexdigest()
        self.grid = grid
        key = joblib.hash((self.images_sha256, repr(grid), EPOCHS))[:12]
        self.directory = root / (key if DEVICE == "cpu" else f"{key}-{DEVICE}")
        self.checkpoint = self.directory / "resnet.pt"
        with atomic_path(self.directory / "images.npz") as path:
            np.savez(path, **arrays)

    def get_split(self, name: str) -> Split:
        """Return a split on the device. Every process calls this before it trains or predicts."""
        if DEVICE == "cuda":  # its fastest kernels sum in a varying order
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True)
        return load_split(self.directory / "images.npz", name, DEVICE)

    def get_result_path(self, seed: int) -> Path:
        """A candidate's seed is its row in the grid."""
        return self.directory / "candidates" / f"{seed}.npz"


def train_all(workspace: Workspace, workers: int) -> None:
    """Train the missing candidates, and the surrogate's first cycle beside them."""
    total = len(workspace.grid)
    missing = [seed for seed in range(total) if not workspace.get_result_path(seed).exists()]
    jobs = [joblib.delayed(_pretrain_first_cycle)(workspace)]
    jobs += [joblib.delayed(_save_candidate)(workspace, seed) for seed in missing]
    if DEVICE == "cuda":
        workers = min(workers, GPU_WORKERS)
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        done = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1)(jobs)
        for _ in tqdm(done, "networks", total + 1, initial=total - len(missing), smoothing=0):
            pass


def evaluate_candidate(setting: Setting, seed: int, workspace: Workspace) -> dict:
    torch.set_flush_denormal(True)  # decayed learning rates underflow, which is slow
    network, diverged = train_candidate(setting, seed, workspace.get_split("train"))
    torch.set_flush_denormal(False)
    predictions = compute_outputs(network, workspace.get_split("test").images).argmax(1)
    return {
        "predictions": predictions.cpu().numpy().astype(np.uint8),
        "held_out_accuracy": compute_accuracy(network, workspace.get_split("held_out")),
        "diverged": diverged,
    }


def _save_candidate(workspace: Workspace, seed: int) -> None:
    result = evaluate_candidate(workspace.grid[seed], seed, workspace)
    with atomic_path(workspace.get_result_path(seed)) as path:
        np.savez(path, **result)


def _pretrain_first_cycle(workspace: Workspace) -> None:
    pretrain_resnet(workspace.get_split("train"), 1, workspace.checkpoint)
