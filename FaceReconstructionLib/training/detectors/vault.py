"""Learning to find both tables of the vault in MR, from simulated lines through scalp, bone and brain.

No cohort has MR with true bone, and fits cannot teach more than they knew. Simulated layers have
exact tables, and every contrast and slice thickness.
"""

import warnings

import numpy as np
from scipy.special import ndtr

from ...geometry.vectors import Array
from ...models.head import detectors
from ...models.head.detectors import Classifier, VaultDetector

_FATTY_LAYERS = (1, 3, 6)  # under the skin, under the galea, and the marrow


def simulate_profiles(shifts: Array, random: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """For each chemical shift: a profile, its blur as a header suggests it, and both tables' offsets."""
    count = len(shifts)

    def even(low: float, high: float) -> Array:
        return random.uniform(low, high, count)

    def mostly_low(low: float, high: float, skew: float = 2.0) -> Array:
        return low + (high - low) * random.random(count) ** skew

    def sometimes(chance: float, then: Array | float, otherwise: Array | float = 0.0) -> Array:
        return np.where(random.random(count) < chance, then, otherwise)

    # Brightness is in units of white matter. Bright fluid stands for T2 and proton density.
    bright_fluid = random.random(count) < 0.15
    fat = sometimes(0.1, even(0.2, 0.7), mostly_low(0.6, 3.2))
    muscle = even(0.35, 0.9)
    fluid = np.where(bright_fluid, even(1.1, 3.0), mostly_low(0.08, 0.6, 1.5))
    grey = np.where(bright_fluid, even(1.05, 1.4), even(0.5, 0.9))
    marrow = np.maximum(fat * mostly_low(0.05, 0.9, 1.8), 0.1)
    under_muscle = random.random(count) < 0.3
    scalp = [  # (thickness, brightness), from the outside in
        (even(1.5, 3.5), even(0.35, 1.0)),
        (mostly_low(1.2, 7.0, 1.6) + sometimes(0.08, even(0, 8)), fat),
        (np.where(under_muscle, even(1, 9), even(0.2, 1.6)), muscle * even(0.6, 1.1)),
        (sometimes(0.6, even(0.3, 1.8)), fat * even(0.4, 1.0)),
        (np.where(under_muscle, even(1, 10), even(0.0, 0.6)), muscle),
    ]
    bone = [
        (even(1.1, 2.6), even(0.02, 0.15)),
        (np.where(under_muscle, mostly_low(0, 4.5), random.gamma(4, 0.95, count)), marrow),
        (even(0.9, 2.2), even(0.02, 0.15)),
    ]
    brain = [
        (even(0.3, 0.9), even(0.25, 0.75)),
        (0.1 + random.exponential(1.3, count) + sometimes(0.1, even(0, 10)), fluid),
        (mostly_low(2.0, 14, 3), grey),
        (even(2, 14), sometimes(0.75, 1.0, (grey + fluid) / 2)),
        (even(2, 8), sometimes(0.5, grey, 1.0)),
        (even(1, 4), sometimes(0.3, fluid, grey)),
        (np.full(count, 100.0), sometimes(0.5, grey, 1.0)),
    ]
    thickness, brightness = (np.stack(column, axis=1) for column in zip(*scalp, *bone, *brain, strict=True))
    # Some heads are as plain as a phantom's: each tissue one even layer, with nothing between them.
    plain = random.random(count) < 0.2
    thickness[plain, 3] = thickness[plain, 8] = 0
    brightness[plain, :5] = np.where(
        random.random((plain.sum(), 1)) < 0.5, fat[plain, None], brightness[plain, :5]
    )
    brightness[plain, 6] = sometimes(0.5, brightness[:, 5], brightness[:, 6])[plain]
    thickness[plain, 9] = even(0, 3)[plain]
    # Children's bone is thin, and a bruise or a drip swells the scalp.
    thickness[:, 5:8] *= sometimes(0.06, even(0.4, 0.8), 1.0)[:, None]
    thickness[:, 2] += sometimes(0.05, even(0, 12))
    outer = even(*detectors.OUTER_TABLE_OFFSETS[[0, -1]])
    depths = np.cumsum(thickness, axis=1) - thickness
    edges = outer[:, None] + depths[:, [len(scalp)]] - depths
    blur = mostly_low(0.55, 2.7, 1.8)[:, None]

    def image_of(layers: Array, shift: Array | float) -> Array:
        steps = np.diff(layers, axis=1, prepend=0)
        return np.sum(
            [
                step[:, None] * ndtr(((edge + shift)[:, None] - detectors.VAULT_SAMPLES) / blur)
                for step, edge in zip(steps.T, edges.T, strict=True)
            ],
            axis=0,
        )

    # Chemical shift moves fat, and only fat: into the bone, where it passes for marrow, or away from it.
    fatty = np.isin(np.arange(brightness.shape[1]), _FATTY_LAYERS) * even(0.7, 1.0)[:, None]
    water = image_of(brightness * (1 - fatty), 0.0)
    clean = np.abs(
        water
        + image_of(brightness * fatty, shifts) * np.exp(1j * ~plain * sometimes(0.4, even(0, np.pi)))[:, None]
    )
    clean = clean * np.exp(even(-0.02, 0.025)[:, None] * detectors.VAULT_SAMPLES)  # the coil's fall-off
    noise = random.standard_normal((3, *clean.shape)) * mostly_low(0.01, 0.08)[:, None]
    profiles = np.hypot(clean * (1 + noise[0]) + noise[1], noise[2]) - mostly_low(0, 0.06)[:, None]
    return profiles, blur[:, 0] * even(0.75, 1.15), outer, edges[:, len(scalp) + len(bone)]


def learn_vault_detector(examples: int = 300_000) -> VaultDetector:
    random = np.random.default_rng(0)
    shifts = random.uniform(-1, 1, examples) * random.choice([0.5, 2, 4], examples)
    profiles, blurs, outer, inner = simulate_profiles(shifts, random)
    features = detectors.vault_features(profiles, blurs, shifts + random.normal(0, 0.4, examples))
    # Every shift is as common as any other, so that the answers are likelihoods, and can be multiplied.
    even_shifts = random.uniform(-4.25, 4.25, examples // 2)
    unshifted = detectors.vault_features(*simulate_profiles(even_shifts, random)[:2])
    return VaultDetector(
        learn_perceptron(features, outer, detectors.OUTER_TABLE_OFFSETS),
        learn_perceptron(features, inner, detectors.INNER_TABLE_OFFSETS),
        learn_perceptron(unshifted, even_shifts, detectors.FAT_SHIFTS, (128, 64)),
    )


def learn_perceptron(
    features: Array, truth: Array, offsets: Array, layers: tuple[int, ...] = (160, 128), epochs: int = 20
) -> Classifier:
    from sklearn.neural_network import MLPClassifier

    classes = np.digitize(truth, (offsets[1:] + offsets[:-1]) / 2)
    network = MLPClassifier(layers, batch_size=256, learning_rate_init=2e-3, alpha=1e-4, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # a batch larger than a small test's data is harmless
        for epoch in range(epochs):
            network.batch_size = 256 * 2 ** max(
                0, (20 * epoch // epochs - 11) // 2
            )  # larger batches settle the weights
            network.partial_fit(features, classes, classes=np.arange(len(offsets)))
    return Classifier(tuple(network.coefs_), tuple(network.intercepts_))
