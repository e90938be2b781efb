"""How bone looks in MR along a line through it."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array

# Millimetres along the outward normal, from where the surface is thought to be.
VAULT_SAMPLES = np.arange(-22.0, 20.5, 1.0)
OUTER_TABLE_OFFSETS = np.arange(-8.0, 8.1, 0.5)
INNER_TABLE_OFFSETS = np.arange(-20.0, 6.1, 0.5)
FAT_SHIFTS = np.arange(-4.0, 4.1, 0.5)
PROFILE_SAMPLES = np.arange(-6.0, 6.5, 1.0)
EDGE_SAMPLES = np.arange(-14.0, 14.5, 1.0)
EDGE_SIDE_SAMPLES = np.arange(-12.0, 12.5, 2.0)
EDGE_OFFSETS = np.arange(-7.0, 7.1, 0.7)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A perceptron with rectified hidden layers and a softmax output."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __call__(self, features: Array) -> Array:
        scores = features.T  # with cases in columns, a softmax over few classes is several times quicker
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                np.maximum(scores, 0, out=scores)
            scores = weights.T @ scores
            scores += biases[:, None]
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T


@dataclass(frozen=True, eq=False)
class VaultDetector:
    """Gives the probability of each table's offset, and of each chemical shift, from `vault_features`."""

    outer: Classifier
    inner: Classifier
    shift: Classifier


@dataclass(frozen=True, eq=False)
class EdgeDetector:
    """Gives the probability of each offset of the bone's surface, at some vertices outside the vault."""

    vertices: Array  # (v,)
    places: Array  # (v, p): where on the skull each is, as the classifier is told
    classifier: Classifier


def vault_features(profiles: Array, blurs: Array, shifts: Array | None = None) -> Array:
    """Profiles freed of their brightness, with how blurred each is and how far its fat is shifted, in mm."""
    profiles = np.maximum(profiles, 0)
    level = profiles.mean(axis=1, keepdims=True) + 1e-6
    known = [blurs - 1.3] if shifts is None else [blurs - 1.3, shifts / 2]
    return np.column_stack([2 * np.sqrt(profiles / level) - 1.8, *known]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class BoneProfiles:
    """The mean `profile_features` of a T1 at some vertices of the face, jaw and skull base."""

    vertices: Array  # (v,)
    means: Array  # (v, samples)


def profile_features(profiles: Array) -> Array:
    """From intensities in units of the tissue nearby. Fat, which varies most by scanner, is compressed."""
    return np.tanh(np.maximum(profiles, 0))
