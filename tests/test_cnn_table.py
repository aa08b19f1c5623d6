"""The whole of ``make cnn-table``, on a few synthetic images, and the shipped table."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models.resnet import BasicBlock, ResNet

from aoemf._data.observations import Counts
from aoemf_book.cnn_table import candidates, export, images, resnet, training
from aoemf_book.cnn_table.__main__ import build_table
from aoemf_book.paper.dense_head import DenseHead
from aoemf_book.paths import BOOK
from aoemf_book.problems.cnn import SURROGATE, CNNs
from tests.helpers import run_steps

PER_CLASS = {"train": 8, "held_out": 2, "test": 6}
GRID = [candidates.Setting(rate, 0.5, 8, 1e-4) for rate in (1e-6, 0.03, 1e9)]


def make_image_directory(root):
    rng = np.random.default_rng(0)
    for split, count in (("train", 10), ("test", 6)):
        for label in range(2):
            (root / split / f"class{label}").mkdir(parents=True)
            for index in range(count):
                pixels = rng.integers(60, size=(32, 32, 3), dtype=np.uint8)
                pixels[..., label] += 180
                Image.fromarray(pixels).save(root / split / f"class{label}" / f"{index}.png")
    return root


def test_pipeline_builds_resumes_and_keeps_test_labels_from_the_surrogate(tmp_path, monkeypatch):
    shallow = partial(ResNet, BasicBlock, [1, 1, 1, 1])  # the real one is tested below
    monkeypatch.setattr(resnet, "resnet50", lambda weights, **options: shallow(**options))
    monkeypatch.setattr(resnet, "CYCLE_EPOCHS", 2)
    monkeypatch.setattr(resnet, "BATCH_SIZE", 4)
    monkeypatch.setattr(export, "COMPONENTS", 4)
    directory, output_directory = make_image_directory(tmp_path / "images"), tmp_path / "out"
    workspace = build_table(directory, output_directory, tmp_path / "work", GRID, PER_CLASS)
    config = CNNs.load(output_directory)
    assert config.stored("diverged").tolist() == [False, False, True]
    assert config.problem().truth[[1, 2]].tolist() == pytest.approx([1, 0.5])
    record = config.record()
    assert [row["retrained"] - row["stored"] for row in record["retrained"]] == [0, 0]
    assert record["resnet_held_out_accuracy"] >= record["best_candidate_held_out_accuracy"]
    study = config.problem().study(
        method="aoe-mf-pm", surrogate=DenseHead.load(output_directory / SURROGATE), cell_sizes=[50]
    )
    assert run_steps(study, config.problem(), 4).recommend().candidate == 1

    # Delete one candidate, as a kill would, and corrupt the test labels for a second run.
    predictions, surrogate = (
        config.stored("predictions"),
        dict(np.load(output_directory / SURROGATE)),
    )
    workspace.get_result_path(1).unlink()
    workspace.checkpoint.unlink()
    trained, train = [], training.train_candidate
    monkeypatch.setattr(
        training, "train_candidate", lambda *a: (trained.append(a[1]), train(*a))[1]
    )
    labels = workspace.get_split("test").labels
    labels[:] = 1 - labels
    build_table(directory, output_directory, tmp_path / "work", GRID, PER_CLASS)
    config = CNNs.load(output_directory)
    checked = [row["seed"] for row in config.record()["retrained"]]
    assert trained == [1, *checked]
    assert config.stored("labels")[0] == 1
    assert np.array_equal(config.stored("predictions"), predictions)
    for name, array in surrogate.items():
        assert np.array_equal(np.load(output_directory / SURROGATE)[name], array), name


def test_networks_have_the_papers_layers():
    def count_layers(network, kind):
        layers = [m for name, m in network.named_modules() if "downsample" not in name]
        return sum(isinstance(layer, kind) for layer in layers)

    small, surrogate = candidates.build_small_cnn(10, torch.Generator()), resnet.build_resnet(10)
    assert (count_layers(small, torch.nn.Conv2d), count_layers(small, torch.nn.Linear)) == (3, 2)
    assert count_layers(surrogate, torch.nn.Conv2d) == 1 + 48
    assert images.compute_outputs(surrogate, torch.zeros(2, 3, 32, 32)).shape == (2, 10)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda root: shutil.rmtree(root / "test"), "IMAGES must be a directory with train/"),
        (lambda root: (root / "test/class0/1.png").write_text("?"), r"1\.png cannot be read"),
        (lambda root: (root / "train/class1/1.png").unlink(), "needs 10 images of class 'class1'"),
        (lambda root: (root / "test/class1").rename(root / "test/other"), "but test/ has"),
    ],
)
def test_invalid_images_raise_an_actionable_error(tmp_path, corrupt, message):
    corrupt(make_image_directory(tmp_path))
    with pytest.raises(images.DataError, match=message):
        images.read_images(tmp_path, tmp_path, PER_CLASS)


def test_hidden_files_and_directories_are_skipped(tmp_path):
    root = make_image_directory(tmp_path / ".hidden-parent")
    expected = images.read_images(root, tmp_path, PER_CLASS)
    for name in [".ipynb_checkpoints", "__MACOSX", "class0/.ipynb_checkpoints"]:
        (root / "train" / name).mkdir()
        shutil.copy(root / "train/class1/0.png", root / "train" / name)
    (root / "test/class0/._0.png").write_text("resource fork")
    np.testing.assert_equal(images.read_images(root, tmp_path, PER_CLASS), expected)


@pytest.mark.skipif(training.DEVICE != "cuda", reason="needs a GPU")
def test_seed_reproduces_its_network_on_a_gpu(tmp_path):
    rng = np.random.default_rng(0)
    arrays = {
        "train_images": rng.integers(256, size=(1024, 32, 32, 3), dtype=np.uint8),
        "train_labels": rng.integers(10, size=1024, dtype=np.uint8),
    }
    train = training.Workspace(tmp_path, arrays, GRID).get_split("train")
    for train_network in (
        lambda run: candidates.train_candidate(candidates.Setting(0.01, 0.9, 256, 1e-4), 0, train),
        lambda run: resnet.pretrain_resnet(train, 1, tmp_path / f"{run}.pt"),
    ):
        first, second = (train_network(run)[0].state_dict() for run in range(2))
        torch.testing.assert_close(first, second, rtol=0, atol=0)


def test_failed_download_suggests_an_image_directory(tmp_path, monkeypatch):
    def raise_offline(*args, **options):
        raise OSError("no network")

    monkeypatch.setattr(images, "CIFAR10", raise_offline)
    with pytest.raises(images.DataError, match=r"no network.*make cnn-table IMAGES="):
        images.read_images(None, tmp_path, PER_CLASS)


def test_shipped_table_is_the_papers_whole_grid():
    config = CNNs.load(BOOK / "data")
    assert config.stored("predictions").shape == (10_000, 3000)
    np.testing.assert_allclose(config.problem().space.candidates, candidates.GRID)
    assert config.problem().truth.max() >= 0.45
    assert sum(path.stat().st_size for path in (BOOK / "data").glob("*.npz")) <= 20e6


def test_dense_head_learns_labels_through_feedback_alone():
    config = CNNs.load(BOOK / "data")
    space, labels = config.problem().space, config.stored("labels").astype(int)
    head, contexts = DenseHead.load(BOOK / "data" / SURROGATE), np.arange(0, 10_000, 5)
    wrong_labels = (labels + 1) % 10  # feedback that contradicts the stored labels
    no_counts = Counts(*np.empty((4, 0), int))
    before = head.feedback(space, no_counts, contexts).mean
    after = head.feedback(
        space, Counts(contexts, wrong_labels[contexts], *np.ones((2, len(contexts)))), contexts
    ).mean
    assert (before.argmax(axis=1) == labels[contexts]).mean() > 0.45
    rows, change = np.arange(len(contexts)), after - before
    assert (
        change[rows, wrong_labels[contexts]].mean() > 0.02
        and change[rows, labels[contexts]].mean() < -0.02
    )
    assert np.array_equal(
        head.feedback(space, no_counts, contexts).mean, before
    )  # a fit leaves no state
