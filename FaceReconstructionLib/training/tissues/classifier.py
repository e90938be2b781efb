"""Learning to classify an MR's voxels, from MR painted on phantoms whose fits are put a little wrong."""

import warnings
import zlib
from dataclasses import dataclass

import numpy as np

from ...geometry.surface import Surface
from ...geometry.vectors import Array, dot, length
from ...geometry.volume import Volume
from ...imaging.scan import working_volume
from ...models.head.anatomy import Part
from ...models.head.atlas import TissueAtlas
from ...models.head.detectors import Classifier
from ...models.head.prior import HeadPrior
from ...registration.loop import Fit
from ...segmentation.labels import segment
from ...segmentation.mr.classification import Tissue
from ...segmentation.mr.features import VOXEL_MM, Features, FittedImage, compressed, standardised
from ...segmentation.mr.labelling import MARGIN_MM
from ..cohort import CohortScan
from .painting import paint
from .phantom import Chance, PhantomMaker

_PAST_MIDLINE_MM = 10.0
_SCANS_A_SIDE = 3
_VOXELS_A_SCAN = 8_000
_LAYERS = (64, 32)
_WAVES = 24
_WITHOUT_FLUID = 0.2


@dataclass(frozen=True, eq=False)
class VoxelExamples:
    features: Array
    tissues: Array


def voxel_examples(prior: HeadPrior, atlas: TissueAtlas, subject: CohortScan, fit: Fit) -> VoxelExamples:
    """Each half of a head is a phantom of its own, and is scanned and fitted several times."""
    random, ct = np.random.default_rng(zlib.crc32(subject.name.encode())), working_volume(subject.read())
    rows, tissues = [], []
    for side in (1, -1):
        shape = _with_deep_brow(prior, fit.shape, random)
        # A young or swollen brain, or a dead one, lies right against the bone.
        fluid = random.uniform(0, 0.3) if random.random() < _WITHOUT_FLUID else random.uniform(0.7, 2.0)
        half = np.column_stack([side * np.maximum(side * shape[:, 0], -_PAST_MIDLINE_MM), shape[:, 1:]])
        grid = Volume.around(half, VOXEL_MM, MARGIN_MM)
        chance = Chance(random, grid.voxels.shape)
        phantom = PhantomMaker(prior, atlas, ct, fit.pose, shape, grid, chance)(fluid)
        is_wanted = (phantom.is_known & (side * phantom.places[0] > 0)).ravel()
        for _ in range(_SCANS_A_SIDE):
            fitted, (image, sides) = (
                _as_fitted_to_mr(prior, shape, fit, fluid, random),
                paint(phantom, grid, chance),
            )
            filled, warp = (
                segment(prior.anatomy, fitted, grid),
                atlas.warp_from(prior.anatomy, prior.shape.mean, fitted),
            )
            features = Features(atlas, FittedImage(compressed(image), filled, warp, np.eye(3), sides))
            voxels = features.in_doubt()
            voxels = np.sort(random.permutation(voxels[is_wanted[voxels]])[:_VOXELS_A_SCAN])
            own = features(voxels, features.places(voxels)).T
            rows.append(np.hstack([own, np.tile(features.of_scan, (len(voxels), 1))]))
            tissues.append(phantom.truth.ravel()[voxels])
    return VoxelExamples(np.vstack(rows), np.concatenate(tissues))


def _with_deep_brow(prior: HeadPrior, shape: Array, random: np.random.Generator) -> Array:
    """Some heads get the room for a large frontal sinus, and each a vault of another thickness."""
    anatomy, mean, shape = prior.anatomy, prior.mean_cloud, shape.astype(float)
    inner = np.unique(anatomy.cavity_triangles)
    offsets = (mean.points[inner] - anatomy.landmarks(mean.points)["skull_glabella"]) / [38, 45, 24]
    shape[inner, 1] -= max(random.uniform(-10, 14), 0) * np.exp(-np.square(length(offsets)))
    across = mean.points[inner] - mean.points[anatomy.opposite[inner]]
    in_vault = np.clip((mean.points[inner, 2] - 10 + 0.4 * np.minimum(-mean.points[inner, 1], 50)) / 30, 0, 1)
    thick = np.minimum(length(shape[inner] - shape[anatomy.opposite[inner]]), length(across))
    shape[inner] += (random.uniform(-0.35, 0.25) * in_vault * thick.clip(0, 8))[:, None] * mean.normals[inner]
    return shape


def _as_fitted_to_mr(
    prior: HeadPrior, shape: Array, fit: Fit, fluid: float, random: np.random.Generator
) -> Array:
    """With errors like those of a fit to MR: least at the skin and the outer table, and most in the face."""
    anatomy, mean = prior.anatomy, prior.mean_cloud

    def waves(width: float, of: Array) -> Array:
        phases = of @ random.normal(0, 1 / width, (of.shape[1], _WAVES)) + random.uniform(0, 7, _WAVES)
        return np.sqrt(2 / _WAVES) * np.cos(phases).sum(axis=1)

    is_skin, is_inner = anatomy.parts == Part.SKIN, np.isin(np.arange(len(shape)), anatomy.cavity_triangles)
    in_vault = np.clip((mean.points[:, 2] - 15 - 0.35 * mean.points[:, 1]) / 20, 0, 1)
    spread = np.select([is_skin, is_inner], [0.3, 0.75 - 0.2 * in_vault], 1 - 0.5 * in_vault)
    spread = spread * random.uniform(0.5, 1.4)
    spread = spread * np.exp(0.45 * waves(30, mean.points))  # a few places are far out
    sided = np.hstack([mean.points, 8 * mean.normals])
    heights = spread * (0.55 * waves(7, sided) + 0.6 * waves(22, sided))
    shifts = (
        np.column_stack([waves(18, mean.points) for _ in range(3)]) * (0.7 * spread * (1 - in_vault))[:, None]
    )
    # MR shows little of the face's bone, so the fit keeps more of the model's own, with its thick walls.
    normals, expected = Surface(shape, anatomy.triangles).normals, prior.shape.instance(fit.coefficients)
    detail = dot(expected - fit.shape, normals).clip(-3, 3)
    heights += (
        ~is_skin * (1 - in_vault) * (random.uniform(0, 1) * detail + random.uniform(-0.2, 0.5) * ~is_inner)
    )
    # Bone and fluid are one dark layer, and the fit gives the fluid its usual share of that.
    heights += is_inner * 0.7 * (fluid - 0.8)
    # Where marrow hides the inner table, or the bone is unusually thick, the fit finds it too shallow.
    thickness = length(shape - shape[anatomy.opposite]).clip(0, 12)
    missed = np.clip(waves(35, mean.points) - random.uniform(0.2, 1.6), 0, 1)
    heights -= is_inner * missed * 0.4 * thickness
    return shape + shifts + heights[:, None] * normals


def learn_classifier(examples: list[VoxelExamples], epochs: int = 14) -> Classifier:
    from sklearn.neural_network import MLPClassifier

    features = standardised(np.vstack([one.features for one in examples]))
    tissues, random = np.concatenate([one.tissues for one in examples]), np.random.default_rng(0)
    network = MLPClassifier(_LAYERS, learning_rate_init=2e-3, alpha=1e-3, shuffle=False, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # a batch larger than a small test's data is harmless
        for epoch in range(epochs):
            order = random.permutation(len(features))
            network.batch_size = 512 * 2 ** max(0, 10 * epoch // epochs - 4)  # larger ones settle the weights
            network.partial_fit(features[order], tissues[order], classes=np.arange(len(Tissue)))
    return Classifier(tuple(network.coefs_), tuple(network.intercepts_))
