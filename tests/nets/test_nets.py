import numpy as np
import pytest
import torch
from scipy import ndimage
from torch import nn
from torch.autograd import grad

from unclump.nets.architecture import Architecture
from unclump.nets.augment import Warp, sample
from unclump.nets.peaks import find_peaks, gaussians
from unclump.nets.tiling import input_tiles
from unclump.nets.unet import LAYERS, ConvBlock, Decoder, Encoder, Pointwise, with_local_contrast


@pytest.mark.parametrize(
    "shape",
    [
        Architecture(widths=(4, 4, 4, 4), oversample=2),
        Architecture(widths=(4, 4, 4), decoder_convolutions=2),
        Architecture(widths=(4, 4, 4), padded=False, activation="elu", decoder_convolutions=2),
    ],
)
def test_tiles_give_the_output_of_the_whole_image(shape):
    torch.manual_seed(0)
    network = torch.nn.Sequential(Encoder(1, shape), Decoder(shape.widths[:-1], shape))
    network.double().eval()
    image = torch.randn(171 * shape.oversample, 150 * shape.oversample, 1).double().numpy()

    def run(size):
        result = torch.full((4, 171, 150), torch.nan).double()
        for tile, part in input_tiles(image, (171, 150), shape, size, margin=0):
            result[:, *tile.core] = network(part)[0, :, *tile.core_in_view].detach()
        return result

    torch.testing.assert_close(run(40), run(1000), rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_a_warp_moves_points_with_their_pixels(seed):
    rng = np.random.default_rng(seed)
    point = torch.tensor(rng.uniform(40, 60, (1, 2))).float()
    warp = Warp.random(96, np.array([50, 50]), 0.15, rng)
    crop = sample(gaussians(point, 3, 100)[None], warp.grid()[None], (100, 100))[0, 0]
    (peak,), _ = find_peaks(crop.numpy(), radius=2)
    np.testing.assert_allclose(peak, warp.to_crop(point)[0], atol=0.3)


def test_warps_rotate_flip_and_bend():
    warps = [Warp.random(96, np.zeros(2), 0, np.random.default_rng(seed)) for seed in range(30)]
    assert {round(warp.matrix.det().item()) for warp in warps} == {-1, 1}
    assert len({round(warp.matrix[0, 0].item(), 1) for warp in warps}) > 10
    assert all(warp.grid().diff(n=2, dim=0).abs().max() > 1e-3 for warp in warps)


def test_peaks_come_back_to_a_fraction_of_a_pixel_and_a_plateau_counts_once():
    points = torch.tensor([[5.3, 4.8], [20.5, 12.5]])
    found, _ = find_peaks(gaussians(points, 1.5, 30).amax(dim=0).numpy(), radius=1)
    np.testing.assert_allclose(found, points, atol=0.01)


@pytest.mark.parametrize("padded", [True, False])
@pytest.mark.parametrize("sides", [(5, 4), (2, 3), (3, 2, 4)])
def test_the_quick_convolutions_and_their_gradients_equal_plain_ones(sides, padded):
    torch.manual_seed(0)
    shape = Architecture(axes=len(sides), widths=(4,), padded=padded)
    block, upsample = ConvBlock(8, 4, shape), LAYERS[shape.axes].upsampling(6, 5, 2, 2)
    nn.init.normal_(block[1].weight), nn.init.normal_(block[1].bias)
    fine, coarse = torch.randn(2, 3, *np.multiply(sides, 2)), torch.randn(2, 6, *sides)
    fine, coarse = fine.double(), coarse.double().requires_grad_()
    inputs = [coarse, *block.double().parameters(), *upsample.double().parameters()]
    for is_training in True, False:  # after which the batch norm is folded in
        block.train(is_training)
        plain = nn.Sequential.forward(block, torch.cat([fine, upsample(coarse)], dim=1))
        quick = block(fine, coarse, upsample)
        torch.testing.assert_close(quick, plain)
        torch.testing.assert_close(*(grad(y.square().sum(), inputs) for y in (quick, plain)))
    block.requires_grad_(False)
    for _ in range(2):  # the second time, with the kernels that it kept
        torch.testing.assert_close(block(fine, coarse, upsample), plain)


def test_grey_is_read_as_three_equal_colours():
    shape = Architecture(widths=(4,), oversample=2, contrast_blocks=3, least_contrast=0.03)
    encoder, grey = Encoder(4, shape).eval(), torch.randn(2, 1, 24, 16)
    images = grey, grey.expand(-1, 3, -1, -1)
    torch.testing.assert_close(*(encoder(with_local_contrast(one, 3, shape)) for one in images))


def test_a_pointwise_layer_is_a_convolution():
    pointwise, maps = Pointwise(3, 6), torch.randn(2, 3, 9, 7)
    torch.testing.assert_close(pointwise(maps), nn.Conv2d.forward(pointwise, maps))


@pytest.mark.parametrize("shape", [(1, 9), (2, 3), (17, 12), (6, 1, 7), (5, 8, 9)])
@pytest.mark.parametrize("radius", [1, 2, 3])
def test_peaks_are_the_maxima_of_scipys_filter(shape, radius):
    heat = np.random.default_rng(radius).uniform(0.1, 1, shape)
    peaks, _ = find_peaks(heat, radius)
    expected = np.argwhere(heat == ndimage.maximum_filter(heat, 2 * radius + 1))
    np.testing.assert_array_equal(np.rint(peaks)[:, ::-1], expected)
