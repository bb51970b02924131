"""The CPU's own convolution and interpolation give what torch's do."""

import threading

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lfrig.sr.ops.convolution import convolve
from lfrig.sr.ops.interpolation import interpolate
from lfrig.sr.ops.pool import in_shares


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("shape", "results", "dilation"),
    [((1, 32, 64, 64), 32, 1), ((1, 47, 67, 91), 13, 2), ((5, 12, 33, 35), 1, 4), ((70, 19, 8, 9), 40, 1)],
)
def test_a_convolution_and_its_gradients_are_those_of_double_precision(threads, shape, results, dilation):
    torch.manual_seed(0)
    given = [torch.randn(size, requires_grad=True) for size in (shape, (results, shape[1], 3, 3), (results,))]
    found = convolve(*given, dilation)
    assert "Winograd" in found.grad_fn.name()
    exact = F.conv2d(*(each.double() for each in given), padding=dilation, dilation=dilation)

    gradient = torch.randn(exact.shape)
    ours = [found, *torch.autograd.grad(found, given, gradient)]
    theirs = [exact, *torch.autograd.grad(exact, given, gradient)]
    for one, other in zip(ours, theirs, strict=True):
        assert one.shape == other.shape
        assert (one - other).abs().max() < 5e-5 * other.abs().max()


def test_a_penalty_on_gradients_has_a_gradient_too():
    torch.manual_seed(0)
    given = [torch.randn(size, requires_grad=True) for size in ((1, 16, 64, 64), (16, 16, 3, 3))]
    found = []
    for result in (convolve(*given), F.conv2d(*given, padding=1)):
        gradients = torch.autograd.grad(result.square().mean(), given, create_graph=True)
        found.append(torch.autograd.grad(sum(each.square().sum() for each in gradients), given))
    for ours, theirs in zip(*found, strict=True):
        assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


def test_weights_for_other_channels_are_refused():
    with pytest.raises(RuntimeError, match="channels"):
        convolve(torch.ones(1, 16, 64, 64), torch.ones(16, 32, 3, 3))


def test_pictures_of_a_batch_do_not_leak_into_each_other():
    x = torch.ones(3, 13, 41, 42)
    x[1] = torch.nan
    weight = torch.ones(5, 13, 3, 3)
    found = convolve(x, weight)
    assert torch.allclose(found[::2], F.conv2d(x[::2], weight, padding=1), rtol=1e-4)


@pytest.mark.parametrize("mode", ["bicubic", "bilinear"])
@pytest.mark.parametrize("factor", [1 / 8, 1 / 3, 1 / 2, 1.5, 2, 4])
def test_interpolation_is_torchs(threads, mode, factor):
    torch.manual_seed(0)
    for shape in [(2, 3, 9, 11), (1, 1, 75, 301)]:
        x = torch.rand(shape)
        expected = F.interpolate(x, scale_factor=factor, mode=mode, antialias=mode == "bicubic")
        torch.testing.assert_close(interpolate(x, factor, mode), expected, atol=2e-5, rtol=0)


def test_an_exported_network_follows_its_input():
    class Enlarger(torch.nn.Module):
        def forward(self, x):
            return interpolate(convolve(x, torch.ones(2, 16, 3, 3)), 2, "bicubic")

    first, second = torch.rand(2, 1, 16, 64, 64)
    exported = torch.export.export(Enlarger(), (first,)).module()
    torch.testing.assert_close(exported(second), Enlarger()(second), atol=0.01, rtol=0)


def test_shares_run_side_by_side_and_come_back_in_order(threads):
    all_there = threading.Barrier(threads, timeout=30)

    def work(share):
        all_there.wait()
        return share

    assert np.concatenate(in_shares(work, np.arange(10))).tolist() == list(range(10))


def test_ctrl_c_within_a_share_is_not_lost(threads):
    def work(share):
        if 9 in share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_shares(work, np.arange(10))
