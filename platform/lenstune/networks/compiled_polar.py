"""A trained polar network, compiled for a CPU, with half of the multiplications and no torch.

A filter w and its twin see the same inputs with pairs (x, x') swapped. So of their outputs y, y':

    y + y' = sum (w + w') (x + x')        y - y' = sum (w - w') (x - x')

and each sum has one term for each pair of inputs. Batch norm is folded into the weights.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numba import njit

from lenstune.networks.convolution_block import FILTERS, ROWS, STAMPS, aligned, convolve_block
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
        for number, (multiple, kernel, down, across) in enumerate(_LAYERS, 1):
            name, pairs = f"encoder.{number}", multiple * -(-width // 2)
            filters = weights(f"{name}.filters.weight", pairs, channels, kernel, kernel)
            scale, offset, mean, variance = (weights(f"{name}.norm.{n}", pairs) for n in _NORM)
            gain = scale / np.sqrt(variance + _EPSILON)
            filters, bias = filters * gain[:, None, None, None], offset - gain * mean
            layers.append(_Layer.fold(filters, bias, down, across, paired=number > 1))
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
    """`weights` is (block, step in angle, step in radius, channel, sum or difference, filter).

    They and the `bias` are padded with zeros to whole blocks, and so are a `paired` layer's input
    channels. `down` and `across` are the strides in angle and in radius.
    """

    weights: np.ndarray
    bias: np.ndarray
    down: int
    across: int
    paired: bool

    @classmethod
    def fold(
        cls, filters: np.ndarray, bias: np.ndarray, down: int, across: int, paired: bool
    ) -> Self:
        own, twin, reach = filters, filters[:, :, ::-1], filters.shape[-1] // 2
        if paired:
            half = filters.shape[1] // 2
            padding = [(0, 0), (0, -half % FILTERS), (0, 0), (0, 0)]
            own, twin = np.pad(own[:, :half], padding), np.pad(twin[:, half:], padding)
        else:
            # The first layer's twins differ only in angle, and its middle step is its own twin.
            shares = np.array([0.5] + [1] * reach)[:, None]
            own, twin = own[:, :, reach:] * shares, twin[:, :, reach:] * shares
        padding = [(0, -len(bias) % FILTERS)]
        weights = np.pad([own + twin, own - twin], [(0, 0), *padding, (0, 0), (0, 0), (0, 0)]) / 2
        weights = weights.reshape(2, -1, FILTERS, *own.shape[1:]).transpose(1, 4, 5, 3, 0, 2)
        bias = np.pad(bias, padding).astype(np.float32)
        return cls(weights.astype(np.float32, "C"), bias, down, across, paired)


@njit(cache=True, nogil=True)
def _encode(maps: np.ndarray, layers: tuple[_Layer, ...], features: np.ndarray) -> None:
    """Some `STAMPS` at a time pass through all the layers."""
    count, inputs, cells = len(maps), maps.shape[1], ANGLES * RADII
    # No layer has a larger output than the first.
    room = cells * max(inputs, len(layers[0].bias)) * STAMPS
    source, target = aligned(room), aligned(room)
    values = maps.reshape(count, inputs, cells)
    for first in range(0, count, STAMPS):
        stamps = min(STAMPS, count - first)
        for channel in range(inputs):
            for cell in range(cells):
                place = np.uint64((cell * inputs + channel) * STAMPS)
                for stamp in range(STAMPS):
                    own = np.uint64(first + min(stamp, stamps - 1))
                    source[place + np.uint64(stamp)] = values[own, channel, cell]
        angles, radii = ANGLES, RADII
        for layer in layers:
            _convolve(source, angles, radii, layer, target)
            source, target = target, source
            angles, radii = angles // layer.down, radii // layer.across
        rows, sums = 2 * angles * radii, np.zeros(len(layers[-1].bias) * STAMPS)
        for row in range(rows):
            for at in range(len(sums)):
                sums[at] += source[np.uint64(row * len(sums) + at)]
        for stamp in range(stamps):
            for pair in range(features.shape[1]):
                features[first + stamp, pair] = sums[pair * STAMPS + stamp] / rows


@njit(cache=True, nogil=True)
def _convolve(maps: np.ndarray, angles: int, radii: int, layer: _Layer, result: np.ndarray) -> None:
    """Maps are (angle, filter or twin, radius, channel, stamp). The first layer's have no twins."""
    weights, bias, down, across, paired = layer
    blocks, steps, kernel, channels, _, _ = weights.shape
    reach, kept, tap = kernel // 2, radii // across, channels * 2 * FILTERS
    half_in, half_out = radii * channels * STAMPS, kept * len(bias) * STAMPS
    starts = np.empty((steps, ROWS, 2), np.intp)
    for angle in range(0, angles // down, ROWS):
        for number in range(steps):
            for row in range(ROWS):
                middle, step = (angle + row) * down, number - reach * paired
                starts[number, row, 0] = (middle + step) % angles * (1 + paired) * half_in
                starts[number, row, 1] = (
                    (middle - step) % angles * (1 + paired) + paired
                ) * half_in
        for radius in range(kept):
            # Beyond the innermost and the outermost radius, the maps count as zero.
            lowest = radius * across - reach
            low, high = max(0, -lowest), min(kernel, radii - lowest)
            shift, terms = (lowest + low) * channels * STAMPS, (high - low) * channels
            for block in range(blocks):
                start = (block * steps * kernel + low) * tap
                place = 2 * angle * half_out + (radius * blocks + block) * FILTERS * STAMPS
                convolve_block(
                    (maps, starts, shift, terms),
                    (weights, start, kernel * tap, bias, block * FILTERS),
                    (result, place, 2 * half_out, half_out),
                )
