"""An MR of a phantom, with random contrast, flaws and slices. Brightness is in units of white matter."""

from dataclasses import dataclass

import numpy as np

from ...geometry.vectors import Array
from ...geometry.volume import Volume
from ...imaging.scan import correct_bias_field
from ...segmentation.mr.features import VOXEL_MM
from .phantom import Chance, Phantom, blurred, distance_to, share


@dataclass(frozen=True)
class Contrast:
    fat: float
    muscle: float
    mucosa: float
    csf: float
    eye: float
    grey: float

    @classmethod
    def drawn(cls, chance: Chance) -> "Contrast":
        even, kind = (
            chance.even,
            chance.random.choice(["T1", "T2", "PD", "FLAIR"], p=[0.66, 0.2, 0.07, 0.07]),
        )
        fat = even(0.25, 0.7) if chance.happens(0.1) else even(1.0, 2.8)
        if kind == "T1":
            csf, muscle = even(0.08, 0.5), even(0.25, 0.9)
            return cls(fat, muscle, muscle * even(0.8, 1.6), csf, csf * even(0.9, 1.4), even(0.5, 0.92))
        if kind == "T2":
            csf = even(2, 4)
            return cls(fat * 1.2, even(0.25, 0.7), even(1, 2.4), csf, csf * even(0.7, 1.5), even(1.15, 1.6))
        if kind == "PD":
            csf = even(0.9, 1.5)
            return cls(fat, even(0.6, 1), even(0.9, 1.4), csf, csf, even(1.05, 1.3))
        csf = even(0.05, 0.4)
        return cls(fat, even(0.35, 0.8), even(0.9, 1.7), csf, even(0.1, 0.6), even(1.1, 1.4))


def paint(phantom: Phantom, grid: Volume, chance: Chance) -> tuple[Array, Array]:
    """The image as a scan is made ready for fitting, and the sides of that scan's voxels."""
    signal = _with_flaws(_signal(phantom, Contrast.drawn(chance), chance), phantom, chance)
    sides = np.full(3, chance.even(0.8, 1.3) if chance.happens(0.75) else chance.even(1.3, 2.2))
    edge = min(0.03 + 0.07 * sides[0] ** 2 * chance.even(0.5, 1.3), 0.33)
    signal = blurred(signal, (edge, 1 - 2 * edge, edge))
    noise = chance.even(0.01, 0.08)
    floor: Array | float = chance.even(0, 0.04)
    if chance.happens(0.5):  # ghosts and averaging leave air in the head brighter than air around it
        floor = chance.even(0, 0.22) * phantom.head * (1 + 0.25 * chance.texture(6))
    signal = np.hypot(signal + noise * chance.texture(0.6), floor + noise * chance.texture(0.6))
    if chance.happens(0.35):
        axis = chance.random.choice(3, p=[0.3, 0.2, 0.5])
        sides[axis] = chance.even(2.2, 6)
        signal = _in_slices(signal, axis, sides[axis], chance)
    return correct_bias_field(grid.holding(signal)).voxels, sides


def _signal(phantom: Phantom, contrast: Contrast, chance: Chance) -> Array:
    even = chance.even
    grain = 1 + even(0.02, 0.18) * chance.texture(even(1, 2.5))
    mucosa = np.clip(4 * blurred(blurred(phantom.air)), 0, 1)
    water = (contrast.muscle + (contrast.mucosa - contrast.muscle) * mucosa) * (1 - phantom.fat)
    fat = phantom.fat * contrast.fat * (1 + even(0, 0.2) * chance.texture(6))
    # Tendons, fascia and flowing blood are as dark as bone.
    sheets = share(0.6 - 7 * np.abs(chance.texture(5))) * (chance.texture(5) > even(0, 1.5))
    vessels = share(2 * (chance.texture(2) - even(2.1, 3.6))) * (phantom.places[2] < 30)
    soft = grain * (1 - even(0.3, 0.85) * sheets) * (1 + even(-1, 0.7) * vessels) * phantom.head
    water, fat = water * soft, fat * soft

    def lay(where: Array, watery: Array | float) -> None:
        nonlocal water, fat
        water, fat = water + where * (watery - water), fat * (1 - where)

    lay(phantom.canal, contrast.csf)
    lay(phantom.cord, contrast.grey + even(0.3, 1) * (1 - contrast.grey))
    lay(phantom.eye_wall, contrast.muscle * even(0.4, 1))
    lay(phantom.eye, contrast.eye * (1 + 0.3 * (grain - 1)))
    brain = 1 + (contrast.grey - 1) * phantom.grey
    brain += phantom.csf * (contrast.csf - brain)
    dura = share(even(-0.3, 0.9) - phantom.in_cavity)
    veins = share(3 * (chance.texture(5) - 1.7)) * share(6 - phantom.in_cavity)
    brain += dura * (even(0.25, 0.8) - brain)
    lay(phantom.cavity, brain + veins * (even(0.2, 1.5) - brain))
    scar = even(0.5, 1.3) if chance.happens(0.6) else contrast.muscle
    lay(
        phantom.hole * (1 - phantom.cavity) * share(phantom.in_skin - 5),
        scar * (1 + even(0, 1) * (grain - 1)),
    )
    lay(phantom.bone, max(even(-0.05, 0.16), 0))
    # The marrow of the face and the skull's base turns to fat long before that of the vault.
    is_low = np.clip((55 - phantom.places[2]) / 20, 0, 1) * np.clip(phantom.places[1] / 20 + 1, 0, 1)
    level = even(0.2, 0.9)
    level = level + is_low * even(0, 0.7) * (1 - level)
    marrow = phantom.marrow * np.clip(level * (1 + even(0.1, 0.4) * chance.texture(3)), 0.05, 1.1)
    red = even(0.1, 0.5)
    water, fat = water + marrow * red * 0.8, fat + marrow * contrast.fat * (1 - red)
    water, fat = water * (1 - phantom.air), fat * (1 - phantom.air)
    if chance.happens(0.6):  # chemical shift
        axis, voxels = chance.random.integers(3), even(-1, 1) * even(0.5, 3) / VOXEL_MM
        whole = int(np.floor(voxels))
        fat = np.roll(fat, whole, axis) * (1 - voxels + whole) + np.roll(fat, whole + 1, axis) * (
            voxels - whole
        )
    phase = np.cos(even(0, np.pi)) if chance.happens(0.4) else 1
    return np.sqrt(np.maximum(water**2 + fat**2 + 2 * float(phase) * water * fat, 0))


def _with_flaws(signal: Array, phantom: Phantom, chance: Chance) -> Array:
    even, places = chance.even, phantom.places
    if chance.happens(0.3):  # the coil ends above the chin
        below = even(-40, 10) - places[2] + even(0, 0.5) * (places[1] - 50)
        signal = signal * (1 - even(0.5, 0.9) * np.clip(below / 60, 0, 1))
    if chance.happens(0.25):  # metal in a tooth
        tooth = np.array([even(10, 30), even(60, 95), even(-35, -20)])
        signal = signal * np.clip((distance_to(places, tooth) - even(4, 14)) / 4, 0, 1)
    return signal * np.exp(even(-0.15, 0.35) * np.exp(-np.maximum(phantom.in_skin, 0) / 6))


def _in_slices(signal: Array, axis: int, spacing: float, chance: Chance) -> Array:
    """Averaged over thick slices, and interpolated back."""
    at = np.arange(signal.shape[axis]) * VOXEL_MM
    centres = np.arange(-chance.even(0, spacing), at[-1] + spacing, spacing)
    taking = share(spacing * chance.even(0.4, 0.55) - np.abs(at - centres.clip(0, at[-1])[:, None]))
    giving = np.maximum(1 - np.abs(at[:, None] - centres) / spacing, 0)
    weights = (giving @ (taking / taking.sum(axis=1, keepdims=True))).astype(np.float32)
    return np.ascontiguousarray(np.moveaxis(np.tensordot(weights, signal, (1, axis)), 0, axis))
