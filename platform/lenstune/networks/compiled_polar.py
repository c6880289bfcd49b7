"""A trained polar network, compiled for a CPU, with half of the multiplications and no torch.

A filter w and its twin see the same inputs with pairs (x, x') swapped. So of their outputs y, y':

    y + y' = sum (w + w') (x + x')        y - y' = sum (w - w') (x - x')

and each sum has one term for each pair of inputs. Batch norm is folded into the weights.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from lenstune.lensing.kernels.lanes import WIDTH, load, repeated, store
from lenstune.networks.block_product import FILTERS, ROWS, STAMPS, aligned, multiply, relu
from lenstune.networks.polar_maps import ANGLES, RADII

__all__ = ["CompiledPolar"]

# Of each layer: its filters for each of the first layer's, its kernel, and its strides.
_LAYERS = ((1, 5, 2, 1), (2, 3, 1, 2), (2, 3, 2, 2), (2, 3, 1, 1), (6, 3, 3, 2), (8, 3, 1, 1))
_NORM = ("weight", "bias", "running_mean", "running_var")
_EPSILON = 1e-5  # torch's, in batch norm


class CompiledPolar:
    """Raises ValueError unless `state` has the weights of a network of this size."""

    def __init__(
        self, state: Mapping[str, np.ndarray], channels: int, classes: int, width: int
    ) -> None:
        def weights(name: str, *shape: int) -> np.ndarray:
            if name not in state or state[name].shape != shape:
                raise ValueError(f"{name} is not an array of {shape}")
            return state[name].astype(float)

        self._channels, layers = channels, list[_Layer]()
        for number, (multiple, kernel, *stride) in enumerate(_LAYERS, 1):
            name, pairs = f"encoder.{number}", multiple * -(-width // 2)
            filters = weights(f"{name}.filters.weight", pairs, channels, kernel, kernel)
            scale, offset, mean, variance = (weights(f"{name}.norm.{n}", pairs) for n in _NORM)
            gain = scale / np.sqrt(variance + _EPSILON)
            filters, bias = filters * gain[:, None, None, None], offset - gain * mean
            layers.append(_Layer.fold(filters, bias, *stride, paired=number > 1))
            channels = 2 * pairs
        self._layers, self.feature_count = tuple(layers), pairs
        self._classifier = weights("classifier.weight", classes, pairs)
        self._bias = weights("classifier.bias", classes)

    def features(self, maps: np.ndarray) -> np.ndarray:
        """What the encoder gives, from the maps of an `Unrolling`."""
        assert maps.shape[1:] == (self._channels, ANGLES, RADII)
        features = np.empty((len(maps), self.feature_count), np.float32)
        _encode(maps, self._layers, features)
        return features

    def logits(self, features: np.ndarray) -> np.ndarray:
        return np.einsum("sf,cf->sc", features, self._classifier) + self._bias


class _Layer(NamedTuple):
    """A row of `swaps` is (step in angle, channel, the channel that the twin has there).

    `weights` is (sum or difference, block of filters, step in radius, swap, filter). `down` and
    `across` are the strides in angle and in radius.
    """

    swaps: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    down: int
    across: int

    @classmethod
    def fold(
        cls, filters: np.ndarray, bias: np.ndarray, down: int, across: int, paired: bool
    ) -> Self:
        pairs, channels, kernel, _ = filters.shape
        reach = kernel // 2
        if paired:
            steps, firsts, offset = range(-reach, reach + 1), range(channels // 2), channels // 2
        else:
            steps, firsts, offset = range(reach + 1), range(channels), 0
        swaps = np.array([(step, first, first + offset) for step in steps for first in firsts])
        step, first, second = swaps.T
        own, twin = filters[:, first, reach + step], filters[:, second, reach - step]
        # An input that is swapped with itself is in its sum twice.
        share = np.where((step == 0) & (first == second), 0.25, 0.5)[:, None]
        weights = np.stack([own + twin, own - twin]) * share
        weights = np.pad(weights, [(0, 0), (0, -pairs % FILTERS), (0, 0), (0, 0)])
        weights = weights.reshape(2, -1, FILTERS, len(swaps), kernel).transpose(0, 1, 4, 3, 2)
        return cls(swaps, weights.astype(np.float32, "C"), bias.astype(np.float32), down, across)


@njit(cache=True, nogil=True)
def _encode(maps: np.ndarray, layers: tuple[_Layer, ...], features: np.ndarray) -> None:
    """Some `STAMPS` at a time pass through all the layers, as (angle, radius, channel, stamp)."""
    count, inputs, pairs = len(maps), maps.shape[1], features.shape[1]
    # No layer has a larger output than the first.
    room = ANGLES * RADII * max(inputs, len(layers[0].bias)) * STAMPS
    source, target = aligned(room), aligned(room)
    values = maps.reshape(count, inputs, ANGLES * RADII)
    for first in range(0, count, STAMPS):
        stamps = min(STAMPS, count - first)
        for channel in range(inputs):
            for cell in range(ANGLES * RADII):
                place = np.uint64((cell * inputs + channel) * STAMPS)
                for stamp in range(STAMPS):
                    own = np.uint64(first + min(stamp, stamps - 1))
                    source[place + np.uint64(stamp)] = values[own, channel, cell]
        angles, radii, channels = ANGLES, RADII, inputs
        for layer in layers:
            _convolve(source, angles, radii, channels, layer, target)
            angles, radii = angles // layer.down, radii // layer.across
            source, target, channels = target, source, 2 * len(layer.bias)
        for stamp in range(stamps):
            for pair in range(pairs):
                total = 0.0
                for row in range(2 * angles * radii):
                    total += source[(row * pairs + pair) * STAMPS + stamp]
                features[first + stamp, pair] = total / (2 * angles * radii)


@njit(cache=True, nogil=True)
def _convolve(
    maps: np.ndarray, angles: int, radii: int, channels: int, layer: _Layer, result: np.ndarray
) -> None:
    swaps, weights, bias, down, across = layer
    _, blocks, kernel, count, _ = weights.shape
    pairs, kept = len(bias), radii // across
    # Each holds the sums, and then the differences. The margins in radius stay zero.
    mixed = aligned(2 * (radii + kernel - 1) * count * STAMPS)
    sums = aligned(2 * kept * blocks * FILTERS * STAMPS)
    for place in range(len(mixed)):
        mixed[place] = 0
    inputs, outputs, row = len(mixed) // 2, len(sums) // 2, blocks * FILTERS * STAMPS
    for angle in range(angles // down):
        for swap in range(count):
            step = swaps[swap, 0]
            one = (angle * down + step) % angles * radii * channels + swaps[swap, 1]
            other = (angle * down - step) % angles * radii * channels + swaps[swap, 2]
            for radius in range(radii):
                place = ((radius + kernel // 2) * count + swap) * STAMPS
                for lane in range(0, STAMPS, WIDTH):
                    x = load(maps, (one + radius * channels) * STAMPS + lane)
                    twin = load(maps, (other + radius * channels) * STAMPS + lane)
                    store(mixed, place + lane, x + twin)
                    store(mixed, inputs + place + lane, x - twin)

        terms, apart = kernel * count, across * count * STAMPS
        for sign in range(2):
            for radius in range(0, kept, ROWS):
                for block in range(blocks):
                    multiply(
                        (mixed, sign * inputs + radius * apart, apart),
                        (weights, (sign * blocks + block) * terms * FILTERS, terms),
                        (sums, sign * outputs + radius * row + block * FILTERS * STAMPS, row),
                    )

        for radius in range(kept):
            for pair in range(pairs):
                place = radius * row + pair * STAMPS
                target = ((angle * kept + radius) * 2 * pairs + pair) * STAMPS
                for lane in range(0, STAMPS, WIDTH):
                    even = load(sums, place + lane) + repeated(bias[pair])
                    odd = load(sums, outputs + place + lane)
                    store(result, target + lane, relu(even + odd))
                    store(result, target + pairs * STAMPS + lane, relu(even - odd))
