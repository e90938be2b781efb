"""One test of a model on one scan, with its naive baselines. Each gives values by the name of the measure."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ..errors import naming
from ..fitting.bone_points import surface_points, threshold_surface
from ..fitting.findings import examine, labels_of
from ..fitting.head_fit import fit_head
from ..fitting.placement import cloud_source, placed_cloud
from ..fitting.scan import Scan
from ..fitting.segmentation import Label
from ..fitting.skull_fit import fit_skull
from ..geometry.procrustes import Pose, procrustes
from ..geometry.raster import voxelise
from ..geometry.vectors import Array
from ..geometry.volume import Volume
from ..models.attributes import UNITS, Attributes
from ..models.head_model import HeadModel
from ..models.head_prior import HeadPrior
from ..models.link import to_model_frame
from ..reconstruction.predictor import FacePredictor, estimate_attributes
from ..registration.loop import Fit, Stage, fit_model
from .cohort import Subject
from .measures import SkullTruth, face_error, skin_error, true_face_points


@dataclass(frozen=True)
class Figure:
    measure: str
    cases: int
    mean: float
    least: float
    greatest: float

    def row(self) -> tuple[str, ...]:
        return (
            self.measure,
            str(self.cases),
            *(f"{value:.2f}" for value in (self.mean, self.least, self.greatest)),
        )


def summarise(trials: Sequence[Mapping[str, float]]) -> list[Figure]:
    values: dict[str, list[float]] = {}
    for trial in trials:
        for measure, value in trial.items():
            values.setdefault(measure, []).append(value)
    return [Figure(name, len(own), float(np.mean(own)), min(own), max(own)) for name, own in values.items()]


def skin_trial(model: HeadModel, subject: Subject, truth: Attributes) -> dict[str, float]:
    volume, anatomy, mean = subject.read(), model.prior.anatomy, model.prior.shape.mean
    with naming(subject.path):
        fit = fit_head(model.prior, Scan.of(volume))
    points = true_face_points(volume, anatomy, fit)
    placed_mean = procrustes(mean[anatomy.face], fit.vertices[anatomy.face])(mean)
    values = {
        "Fitted skin (mm)": skin_error(points, anatomy.skin_surface(fit.vertices)),
        "Mean face placed on the fitted skin (mm)": skin_error(points, anatomy.skin_surface(placed_mean)),
    }
    estimated, stated = estimate_attributes(model, fit.vertices).numbers(), truth.numbers()
    for regressor in model.regressors:
        name = regressor.name
        if name == "sex" and name in stated:
            values["Sex right (share)"] = float(estimated[name] == stated[name])
        elif name in stated:
            values[f"Error of {name} ({UNITS[name]})"] = abs(estimated[name] - stated[name])
            values[f"Error of the mean face's {name} ({UNITS[name]})"] = abs(
                regressor(np.zeros(len(regressor.scales))) - stated[name]
            )
    return values


def face_trial(model: HeadModel, subject: Subject) -> dict[str, float]:
    """From the raw bone at a random threshold and in a random pose, both fixed by the subject's name."""
    volume, prior, anatomy = subject.read(), model.prior, model.prior.anatomy
    random = np.random.default_rng(zlib.crc32(subject.name.encode()))
    pose = Pose(Rotation.from_quat(random.standard_normal(4)).as_matrix(), random.uniform(-300, 300, 3))
    bone = threshold_surface(volume, random.uniform(150, 400))
    with naming(subject.path):
        points = pose(true_face_points(volume, anatomy, fit_head(prior, Scan.of(volume))))
        skull = fit_skull(prior, surface_points(bone.moved_to(pose(bone.vertices)))).vertices
    heads = {
        "Predicted face (mm)": FacePredictor(model, skull)(Attributes()),
        "Mean face placed on the skull (mm)": to_model_frame(prior, skull).inverse()(prior.shape.mean),
    }
    return {name: face_error(points, anatomy.skin_surface(head)) for name, head in heads.items()}


def pair_trial(model: HeadModel, mr: Volume, ct: Volume) -> dict[str, float]:
    prior, truth, scan = model.prior, SkullTruth(ct, mr), Scan.of(mr)
    anatomy, found = prior.anatomy, examine(prior, scan, fit_head(prior, scan))
    vertices, labels = found.vertices, labels_of(prior, scan, found, truth.grid).voxels
    depths = ndimage.distance_transform_edt(voxelise(anatomy.skin_surface(vertices), truth.grid))
    brow = anatomy.landmarks(found.fit.shape)["skull_supraorbitale_left"][2]
    above = found.fit.pose.inverse()(truth.grid.positions())[..., 2] > brow
    bones = {
        "Skull Dice": np.isin(labels, [Label.CRANIUM, Label.MANDIBLE]),
        "Dice of the skull's mesh": voxelise(anatomy.skull_surface(vertices), truth.grid),
        "Dice of the skull predicted from the skin": voxelise(
            anatomy.skull_surface(from_skin_alone(prior, found.fit)), truth.grid
        ),
        "Dice of a shell 6 to 13 mm under the skin": (depths > 6) & (depths <= 13),
    }
    regions: dict[str, Array | bool] = {"": True, ", above the orbits": above}
    return {
        name + where: truth.dice(bone, region)
        for where, region in regions.items()
        for name, bone in bones.items()
    }


def from_skin_alone(prior: HeadPrior, fit: Fit) -> Array:
    """The head that the model expects under a fit's skin: what a method that read no bone would give."""
    source = cloud_source(prior, prior.on_skin, placed_cloud(prior, fit)[prior.on_skin], 6.0, 1.0)
    return fit_model(
        prior.shape,
        prior.anatomy.triangles,
        Fit.at(prior.shape, fit.pose),
        [source],
        (Stage(14, 6, 4), Stage(6, 2.5, 4)),
    ).vertices
