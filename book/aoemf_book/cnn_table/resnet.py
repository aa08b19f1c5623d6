"""Pre-training of the ResNet-50 surrogate, resumable after each epoch."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.models import ResNet, resnet50

from aoemf._io.atomic_write import atomic_path
from aoemf_book.cnn_table.images import Split, select_images

CYCLE_EPOCHS = 6
BATCH_SIZE = 128
PEAK_LEARNING_RATE = 2e-3
HIDDEN_UNITS = 64


def build_resnet(class_count: int) -> ResNet:
    """Return an untrained ResNet-50. Its softmax is each action's probability of success."""
    with torch.random.fork_rng(devices=[]):  # torchvision's initialisers take no generator
        torch.default_generator.manual_seed(0)
        network = resnet50(weights=None, zero_init_residual=True)
        network.fc = nn.Sequential(
            nn.Linear(network.fc.in_features, HIDDEN_UNITS),
            nn.ReLU(),
            nn.Linear(HIDDEN_UNITS, class_count),
        )
    return network


def pretrain_resnet(train: Split, cycles: int, checkpoint: Path) -> tuple[ResNet, int]:
    """Train up to ``cycles`` learning-rate cycles; return the network and its epoch count."""
    device = train.images.device
    network = build_resnet(int(train.labels.max()) + 1)
    network.to(device, memory_format=torch.channels_last)
    adam = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    epoch = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        network.load_state_dict(saved["network"])
        adam.load_state_dict(saved["adam"])
        epoch = saved["epoch"]
    while epoch < cycles * CYCLE_EPOCHS:
        _train_epoch(network, adam, train, epoch)
        epoch += 1
        with atomic_path(checkpoint) as path:
            state = {"network": network.state_dict(), "adam": adam.state_dict(), "epoch": epoch}
            torch.save(state, path)
    return network, epoch


def _train_epoch(network: ResNet, adam: torch.optim.AdamW, train: Split, epoch: int) -> None:
    network.train()
    generator = torch.Generator().manual_seed(epoch)
    order = torch.randperm(len(train.labels), generator=generator).to(train.images.device)
    batches = order.tensor_split(math.ceil(len(order) / BATCH_SIZE))
    for index, rows in enumerate(batches):
        progress = (epoch % CYCLE_EPOCHS + (index + 0.5) / len(batches)) / CYCLE_EPOCHS
        adam.param_groups[0]["lr"] = float(
            np.interp(progress, [0, 0.2, 1], [0, PEAK_LEARNING_RATE, 0])
        )
        images = select_images(train.images, rows)
        images[::2] = images[::2].flip(3)  # the rows are shuffled, so this mirrors a random half
        adam.zero_grad()
        nn.functional.cross_entropy(network(images), train.labels[rows]).backward()
        adam.step()
