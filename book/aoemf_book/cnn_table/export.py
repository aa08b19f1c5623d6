"""Finishes the surrogate, and writes the two files that the book ships."""

import json
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

from aoemf._io.atomic_write import atomic_path
from aoemf_book.cnn_table.candidates import EPOCHS, Setting
from aoemf_book.cnn_table.images import compute_accuracy, compute_outputs
from aoemf_book.cnn_table.resnet import pretrain_resnet
from aoemf_book.cnn_table.training import DEVICE, Workspace, evaluate_candidate
from aoemf_book.problems.cnn import PREDICTIONS, SURROGATE

MAX_CYCLES = 10
COMPONENTS = 64
RETRAINED_RANKS = [0, 0.05, 0.15, 0.3, 0.6]  # as fractions of the grid, from the best


def export_table(workspace: Workspace, directory: Path, source: str) -> dict:
    """Return the table's provenance, which is also stored in it."""
    results = [
        dict(np.load(workspace.get_result_path(seed))) for seed in range(len(workspace.grid))
    ]
    column = {name: np.array([result[name] for result in results]) for name in results[0]}
    target = float(column["held_out_accuracy"].max())
    for cycles in range(1, MAX_CYCLES + 1):
        network, epochs = pretrain_resnet(
            workspace.get_split("train"), cycles, workspace.checkpoint
        )
        held_out = compute_accuracy(network, workspace.get_split("held_out"))
        print(f"ResNet-50 after {epochs} epochs: {held_out:.3f} held out; it needs {target:.3f}")
        if held_out >= target:
            break
    else:
        raise RuntimeError(
            f"The ResNet is still worse than the best candidate after {epochs} epochs."
        )

    record = {
        "images": source,
        "images_sha256": workspace.images_sha256,
        "candidate_epochs": EPOCHS,
        "resnet_epochs": epochs,
        "resnet_held_out_accuracy": held_out,
        "best_candidate_held_out_accuracy": target,
        "retrained": _retrain_sample(workspace, column["predictions"]),
        "device": DEVICE,
        "torch": torch.__version__,
        "torchvision": torchvision.__version__,
    }
    surrogate = _compress_surrogate(network, workspace)
    with atomic_path(directory / SURROGATE) as path:
        np.savez_compressed(path, **surrogate)
    with atomic_path(directory / PREDICTIONS) as path:
        np.savez_compressed(
            path,
            predictions=column["predictions"].T.copy(),  # compresses best by image
            labels=workspace.get_split("test").labels.cpu().numpy().astype(np.uint8),
            seed=np.arange(len(results)),
            diverged=column["diverged"],
            record=json.dumps(record),
            **dict(zip(Setting._fields, zip(*workspace.grid, strict=True), strict=True)),
        )
    return record


def _retrain_sample(workspace: Workspace, predictions: np.ndarray) -> list[dict]:
    """Check that a recorded seed reproduces its network, in another process."""
    labels = workspace.get_split("test").labels.cpu().numpy()
    stored = (predictions == labels).mean(axis=1)
    ranks = np.unique((np.array(RETRAINED_RANKS) * len(stored)).astype(int))
    rows = []
    for seed in np.argsort(-stored, kind="stable")[ranks].tolist():
        retrained = evaluate_candidate(workspace.grid[seed], seed, workspace)["predictions"]
        rows.append(
            {"seed": seed, "stored": stored[seed], "retrained": (retrained == labels).mean()}
        )
    return rows


@torch.no_grad()
def _compress_surrogate(network: nn.Module, workspace: Workspace) -> dict[str, np.ndarray]:
    """Return the test images' features as principal components of the training images' ones.

    The projection is folded into the head's first layer. ``uncompressed_chances`` keeps the
    head's output on all 2,048 features, so that the book can measure what was lost.
    """
    head, network.fc = network.fc.cpu(), nn.Identity()
    train, test = (
        compute_outputs(network, workspace.get_split(s).images).cpu() for s in ("train", "test")
    )
    train_mean = train.mean(0)
    axes = torch.linalg.eigh(train.T.cov()).eigenvectors[:, -COMPONENTS:].flip(1)
    scale = ((train - train_mean) @ axes).std()
    hidden, _, output = head
    arrays = {
        "features": ((test - train_mean) @ axes / scale).half(),
        "hidden_weight": hidden.weight @ axes * scale,
        "hidden_bias": hidden(train_mean),
        "output_weight": output.weight,
        "output_bias": output.bias,
        "uncompressed_chances": head(test).softmax(1).half(),
    }
    return {name: array.detach().numpy() for name, array in arrays.items()}
