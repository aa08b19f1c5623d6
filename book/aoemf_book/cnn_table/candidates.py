"""The paper's grid of small CNNs, and the training of one of them."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from aoemf_book.cnn_table.images import Split, select_images

EPOCHS = 5


class Setting(NamedTuple):
    learning_rate: float
    momentum: float
    batch_size: int
    decay: float


GRID = [
    Setting(*values)
    for values in product(
        np.logspace(-5, -1, 10).tolist(),
        np.linspace(0.5, 1, 10).tolist(),
        [32, 64, 128, 256, 512],
        [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1],
    )
]


def build_small_cnn(class_count: int, generator: torch.Generator) -> nn.Sequential:
    """Three convolutions and two dense layers. Strides cost far less than pooling."""
    network = nn.Sequential(
        *(nn.Conv2d(3, 24, 4, stride=4), nn.ReLU(inplace=True)),
        *(nn.Conv2d(24, 32, 2, stride=2), nn.ReLU(inplace=True)),
        *(nn.Conv2d(32, 64, 2, stride=2), nn.ReLU(inplace=True)),
        nn.Flatten(),
        *(nn.Linear(256, 64), nn.ReLU(inplace=True)),
        nn.Linear(64, class_count),
    )
    for layer in network:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear", generator=generator)
            nn.init.zeros_(layer.bias)
    return network


def train_candidate(setting: Setting, seed: int, train: Split) -> tuple[nn.Module, bool]:
    """Return the trained network, and whether it diverged."""
    generator = torch.Generator().manual_seed(seed)
    device = train.images.device
    network = build_small_cnn(int(train.labels.max()) + 1, generator)
    network.to(device, memory_format=torch.channels_last)
    sgd = torch.optim.SGD(network.parameters(), setting.learning_rate, setting.momentum, fused=True)
    step = 0
    for _ in range(EPOCHS):
        order = torch.randperm(len(train.labels), generator=generator).to(device)
        for rows in order.split(setting.batch_size):
            sgd.param_groups[0]["lr"] = setting.learning_rate * math.exp(-setting.decay * step)
            sgd.zero_grad()
            logits = network(select_images(train.images, rows))
            loss = nn.functional.cross_entropy(logits, train.labels[rows])
            loss.backward()
            sgd.step()
            step += 1
        if loss.isnan():  # NaN weights stay NaN, so further epochs would change nothing
            return network, True
    return network, False
