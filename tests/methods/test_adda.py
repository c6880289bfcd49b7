from copy import deepcopy

import pytest
import torch
from torch import nn

from lenstune.methods.adda import Adda
from lenstune.methods.method import LabelledBatch, Optimisation
from lenstune.methods.supervised import Supervised
from lenstune.networks.network import Network


def blobs(count, offset=0.0, share=0.5):
    """Two classes, four σ apart along x. The target is the same, moved along x."""
    labels = (torch.rand(count) < share).long()
    points = torch.randn(count, 2) * 0.5
    points[:, 0] += 2 * labels - 1 + offset
    return LabelledBatch(points, labels)


def accuracy(network, batch):
    return (network.eval()(batch.images).argmax(dim=1) == batch.labels).float().mean().item()


def trained(encoder):
    method = Supervised(Network(encoder, 2, 2), Optimisation(learning_rate=0.03), True)
    for step in range(150):
        method.step(blobs(64), None, step / 150)
    return method.delivered_network()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_losses_are_the_papers():
    network = Network(nn.Linear(2, 2), 2, 2)
    method = Adda(network, Optimisation(), True)
    source, target = blobs(8), blobs(8, offset=1).images
    encoder, before = deepcopy(network.encoder), deepcopy(method.discriminator)

    losses = method.step(source, target, 0.0)

    real, fake = before(encoder(source.images)).sigmoid(), before(encoder(target)).sigmoid()
    expected = -real.log().mean() - (1 - fake).log().mean()
    assert losses["discriminator_loss"].item() == pytest.approx(expected.item(), rel=1e-5)
    fooled = method.discriminator(encoder(target)).sigmoid()
    assert losses["loss"].item() == pytest.approx(-fooled.log().mean().item(), rel=1e-5)


def test_it_undoes_a_known_shift_and_leaves_the_classifier_alone():
    network, test = trained(nn.Linear(2, 2)), blobs(2000, offset=1.2)
    assert accuracy(network, test) < 0.72
    classifier = deepcopy(network.classifier.state_dict())
    settings = Optimisation(learning_rate=5e-3, discriminator_learning_rate=1e-3)
    method = Adda(network, settings, True)
    for _ in range(400):
        method.step(blobs(64), blobs(64, offset=1.2).images, 0.0)
    assert accuracy(method.delivered_network(), test) > 0.93
    torch.testing.assert_close(network.classifier.state_dict(), classifier, rtol=0, atol=0)


@pytest.mark.parametrize(("balanced_target", "low", "high"), [(False, 0, 0.05), (True, 0.3, 1)])
def test_a_target_with_no_lenses_needs_the_sources_batch_statistics(balanced_target, low, high):
    network = trained(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)))
    method = Adda(network, Optimisation(learning_rate=1e-5), balanced_target)
    for _ in range(60):
        method.step(blobs(64, share=0), blobs(64, share=0).images, 0.0)
    assert low <= 1 - accuracy(method.delivered_network(), blobs(2000, share=0)) <= high
