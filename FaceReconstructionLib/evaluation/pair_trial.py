"""The skull from an MR against a CT of the same head, beside naive baselines."""

import numpy as np
from scipy import ndimage

from ..fitting.face import fit_skin
from ..fitting.placement import placed_cloud
from ..fitting.scan.findings import allow_for_missing_bone, examine
from ..fitting.scan.pipeline import fit_scan
from ..geometry.meshing.raster import voxelise
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.head.model import HeadModel
from ..models.head.prior import HeadPrior
from ..registration.loop import Fit
from ..segmentation.labelling import labels_of
from ..segmentation.labels import Label, segment
from .metrics import SkullTruth
from .scores import AIR_DICE, SKULL_DICE, VAULT_DICE, Experiment, Score

_SHELL_MM = (6, 13)  # where the vault lies under an average scalp
_UNDER_SKIN_MM = 2.0  # air nearer the skin than this says only that the two scans' skins differ
_DARK = 0.25  # of the tissue nearby


def pair_trial(model: HeadModel, mr: Volume, ct: Volume) -> dict[Score, float]:
    prior, truth, fitted = model.prior, SkullTruth(ct, mr), fit_scan(model.prior, mr)
    fit, missing = allow_for_missing_bone(prior, fitted.scan, fitted.fit)
    anatomy, found = prior.anatomy, examine(prior, fitted.scan, fit, missing, fitted.cut)
    vertices, labels = found.vertices, labels_of(prior, fitted.scan, found, truth.grid).voxels
    depths = ndimage.distance_transform_edt(voxelise(anatomy.skin_surface(vertices), truth.grid))
    brow = anatomy.landmarks(found.fit.shape)["skull_supraorbitale_left"][2]
    above = found.fit.pose.inverse()(truth.grid.positions())[..., 2] > brow
    bones = {
        "segmentation": np.isin(labels, [Label.CRANIUM, Label.MANDIBLE]),
        "the skull's mesh": voxelise(anatomy.skull_surface(vertices), truth.grid),
        "predicted from the skin": voxelise(
            anatomy.skull_surface(from_skin_alone(prior, found.fit)), truth.grid
        ),
        "a shell {} to {} mm under the skin".format(*_SHELL_MM): (depths > _SHELL_MM[0])
        & (depths <= _SHELL_MM[1]),
    }
    is_dark = fitted.scan.image.sample(truth.grid.positions()) < _DARK
    airs = {
        "segmentation": labels == Label.AIR,
        "dark soft tissue": is_dark & (segment(anatomy, vertices, truth.grid).voxels == Label.SOFT_TISSUE),
    }
    regions: dict[Experiment, Array | bool] = {SKULL_DICE: True, VAULT_DICE: above}
    return {
        experiment.of(name): truth.dice(bone, region)
        for experiment, region in regions.items()
        for name, bone in bones.items()
    } | {AIR_DICE.of(name): truth.air_dice(air, depths > _UNDER_SKIN_MM) for name, air in airs.items()}


def from_skin_alone(prior: HeadPrior, fit: Fit) -> Array:
    """The head that the model expects under a fit's skin: what a method that read no bone would give."""
    return fit_skin(prior, placed_cloud(prior, fit)[prior.on_skin], fit.pose).vertices
