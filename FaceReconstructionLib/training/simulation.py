"""Generated heads, and the T1 that a scanner would take of them."""

import numpy as np
from scipy import ndimage

from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.head.anatomy import Anatomy
from ..segmentation.labels import Label, segment

_DETAIL_MM = 1.0
_ORGANS = (  # ellipsoids: the landmark that each hangs from, its offset and radii in mm, its brightness
    ("skull_orbitale", (-2, -16, 19), (16, 22, 16), 1.3),  # orbital fat
    ("skull_orbitale", (-1, -3, 19), (11, 11, 11), 0.35),  # eye
    ("skull_orbitale", (-8, -15, -15), (14, 21, 19), 0.0),  # maxillary sinus
    ("skull_nasion", (0, -38, -24), (14, 40, 22), 0.3),  # nasal cavity
    ("skull_nasion", (0, -56, -20), (17, 16, 13), 0.0),  # sphenoid sinus
    ("skull_subspinale", (0, -74, -12), (11, 8, 30), 0.0),  # pharynx
)


def simulate_t1(
    anatomy: Anatomy, vertices: Array, random: np.random.Generator, spacing: float = 1.0
) -> Volume:
    """Skin, fat, muscle, eyes, air, bone, fluid and a folded brain, with a bias field and Rician noise."""
    labels = scanned_labels(anatomy, vertices)
    head, brain = labels.voxels > 0, labels.voxels == Label.INTRACRANIAL
    bone = np.isin(labels.voxels, [Label.CRANIUM, Label.MANDIBLE])

    def deeper_than(mask: Array, depth: float) -> Array:
        """Within a flat boundary, a Gaussian of this width reaches 0.84 at this depth."""
        return labels.holding(mask).blurred(depth).voxels > 0.84

    def texture(width: float) -> Array:
        coarse = ndimage.gaussian_filter(random.standard_normal(np.array(head.shape) // 3 + 1), width / 3)
        return (
            (coarse / coarse.std())
            .astype(np.float32)
            .repeat(3, 0)
            .repeat(3, 1)
            .repeat(3, 2)[tuple(map(slice, head.shape))]
        )

    folds = labels.holding(texture(3)).blurred(1.2).voxels
    signal = head * np.float32(0.8)
    signal[deeper_than(head, 1.8) & ~deeper_than(head, 5.5)] = 1.5
    marks = anatomy.landmarks(vertices)
    for anchor, offset, radii, brightness in _ORGANS:
        for side, mirror in (("right", 1), ("left", -1)):
            name = anchor if anchor in marks.names else f"{anchor}_{side}"
            centre = labels.to_index(marks[name] + np.multiply(offset, [mirror, 1, 1]))
            axes = np.ix_(
                *(
                    np.square((np.arange(n) - c) / r)
                    for n, c, r in zip(head.shape, centre, radii, strict=True)
                )
            )
            signal[head & (axes[0] + axes[1] + axes[2] < 1)] = brightness
    signal[bone] = 0.07
    signal[deeper_than(bone, 2.0)] = 0.55
    signal[brain] = 0.2
    signal[deeper_than(brain, 1.8)] = 0.65
    signal[deeper_than(brain, 5.0) & (np.abs(folds) > 0.35)] = 1.0

    image = labels.holding(signal).blurred(0.6).binned(spacing)
    slopes = random.normal(0, 0.1, 3)
    bias = np.exp(
        sum(np.ix_(*(s * np.linspace(-1, 1, n) for s, n in zip(slopes, image.voxels.shape, strict=True))))
    )
    noise = 0.025 * random.standard_normal((2, *image.voxels.shape), np.float32)
    return image.holding((400 * np.hypot(image.voxels * bias + noise[0], noise[1])).astype(np.int16))


def scanned_labels(anatomy: Anatomy, vertices: Array) -> Volume:
    """The head on a grid that ends just under the chin, as a field of view would."""
    grid = Volume.around(vertices, _DETAIL_MM, 10)
    floor = int(grid.to_index(vertices[anatomy.skull])[:, 2].min()) - 8
    size = grid.voxels.shape
    return segment(
        anatomy, vertices, grid.cropped((slice(0, size[0]), slice(0, size[1]), slice(floor, size[2])))
    )
