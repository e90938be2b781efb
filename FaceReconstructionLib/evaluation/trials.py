"""The paper's experiments on one person, each beside its naive baseline."""

import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import naming
from ..fitting.face import fit_face, fit_skin
from ..fitting.placement import placed_cloud
from ..fitting.scan.pipeline import fit_scan
from ..fitting.skull.completion import SkullFit, fit_bone
from ..geometry.closest import closest_points
from ..geometry.cloud import Cloud, search_tree
from ..geometry.procrustes import Pose, procrustes
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot
from ..imaging.bone_points import threshold_surface
from ..imaging.scan import working_volume
from ..io.volumes.files import read_volume
from ..models.head.anatomy import Part
from ..models.head.attributes import UNITS, Attributes
from ..models.head.link import to_model_frame
from ..models.head.model import HeadModel
from ..reconstruction.methods import DEFAULT_METHOD, METHODS
from ..reconstruction.predictor import BAND_SDS, FacePredictor
from ..reconstruction.skull_from_face import SKULL_METHODS, skull_under
from ..reconstruction.stated import estimate_attributes, regressor_of
from ..registration.loop import Fit
from ..training.cohort import CohortScan
from ..training.people import Kind, Person
from ..verdict import Quality
from . import scores
from .metrics import face_error, skin_error, true_face, true_face_points
from .scores import Experiment, Score

_SLIM_KG, _HEAVY_KG = 58, 95


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    values: dict[Score, float]
    attributes: dict[str, tuple[float, float]] = field(default_factory=dict)  # true and estimated
    faces: tuple[Array, Array] | None = None  # the true and the predicted skin, in the model's frame


def scan_trial(model: HeadModel, subject: CohortScan, truth: Attributes, wrong: Attributes) -> Trial:
    """For a scan that has not been fitted yet."""
    with naming(subject.path):
        fit = fit_scan(model.prior, subject.read()).fit
    return trial(
        model, Person(subject.name, subject.modality, subject.fold, fit, truth, str(subject.path)), wrong
    )


def trial(model: HeadModel, person: Person, wrong: Attributes) -> Trial:
    """`wrong` are someone else's attributes."""
    with naming(person.path):
        if person.kind == Kind.CT:
            done = _ct_trial(model, person)
        else:
            done = _mr_trial(model, person, wrong) if person.kind == Kind.MR else Trial(person.name, {})
    estimated, stated = estimate_attributes(model, person.fit.vertices).stated(), person.attributes.stated()
    for regressor in (one for one in model.regressors if one.name in stated):
        name = regressor.name
        true, guess = (float(regressor.numbers(values[name])[0]) for values in (stated, estimated))
        done.attributes[name] = true, guess
        if regressor.labels:
            experiment = Experiment(f"{name.capitalize()} right", scores.SHARE)
        else:
            experiment = Experiment(f"{name.capitalize()} error", UNITS.get(name, "own unit"))
        for who, value in (("from the face", guess), ("always the median", regressor.median)):
            done.values[experiment.of(who)] = (
                float((value > 0) == (true > 0)) if regressor.labels else abs(value - true)
            )
    return done


def _mr_trial(model: HeadModel, person: Person, wrong: Attributes) -> Trial:
    prior, fit = model.prior, person.fit
    anatomy, mean = prior.anatomy, prior.shape.mean
    points = true_face_points(read_volume(Path(person.path)), anatomy, fit)
    placed_mean = procrustes(mean[anatomy.face], fit.vertices[anatomy.face])(mean)
    values = {
        scores.SKIN_IN_MR.of("fitted"): skin_error(points, anatomy.skin_surface(fit.vertices)),
        scores.SKIN_IN_MR.of("the mean face"): skin_error(points, anatomy.skin_surface(placed_mean)),
    }
    skull, points = fit.vertices[anatomy.skull], points[::3]
    values |= _by_method(model, skull, points, scores.FACE_FROM_MR, ("blend", "paysan"))
    if person.attributes.stated() and wrong.stated():
        predictor, known = FacePredictor(model, skull), {regressor.name for regressor in model.regressors}
        for which, given in (("none", Attributes()), ("true", person.attributes), ("another's", wrong)):
            head = predictor(
                Attributes.of({name: value for name, value in given.stated().items() if name in known})
            )
            values[scores.FACE_BY_ATTRIBUTES.of(which)] = face_error(points, anatomy.skin_surface(head))
    face = fit_skin(prior, placed_cloud(prior, fit)[anatomy.face & prior.on_skin], fit.pose)
    return Trial(person.name, values | _skull_errors(model, face, fit.vertices, scores.SKULL_FROM_MR_FACE))


def _ct_trial(model: HeadModel, person: Person) -> Trial:
    """From the raw bone at a random threshold and in a random pose, both fixed by the person's name."""
    volume, prior, anatomy = working_volume(read_volume(Path(person.path))), model.prior, model.prior.anatomy
    random = np.random.default_rng(zlib.crc32(person.name.encode()))
    pose = Pose(Rotation.from_quat(random.standard_normal(4)).as_matrix(), random.uniform(-300, 300, 3))
    raw = threshold_surface(volume, random.uniform(150, 400))
    bone, truth = raw.moved_to(pose(raw.vertices)), pose(person.fit.vertices)
    points = pose(true_face_points(volume, anatomy, person.fit))
    fitted = fit_bone(prior, bone)
    values = _by_method(
        model, fitted.fit.vertices[anatomy.skull], points[::2], scores.FACE_FROM_CT, tuple(METHODS)
    )
    values |= _by_weight(FacePredictor.of(model, fitted), points[::2])
    placed = anatomy.skin_surface(FacePredictor(model, truth[anatomy.skull])(Attributes()))
    helped = scores.FACE_FROM_CT.of(
        f"{DEFAULT_METHOD}, on the skull fitted with the skin's help", is_aside=True
    )
    values[helped] = face_error(points[::2], placed)

    gaps, nearest = search_tree(truth[anatomy.skull]).query(bone.vertices, distance_upper_bound=10)
    on_jaw = np.isfinite(gaps) & (anatomy.parts[anatomy.skull].take(nearest, mode="clip") == Part.MANDIBLE)
    jawless = bone.with_triangles(bone.triangles[~on_jaw[bone.triangles].any(axis=1)])
    whole, head = _with_band(model, fitted, points, "whole")
    cranium = fit_bone(prior, jawless)
    is_refused = cranium.verdict.quality == Quality.FAILED  # then a user gets no face to measure
    values |= whole | {scores.REFUSED.of("without the mandible"): float(is_refused)}
    if not is_refused:
        values |= _with_band(model, cranium, points, "without the mandible")[0]

    scan = true_face(volume, anatomy, person.fit)
    face = fit_face(prior, scan.moved_to(pose(scan.vertices)))[0]
    values |= _skull_errors(model, face, truth, scores.SKULL_FROM_CT_FACE)
    to_model = to_model_frame(prior, head)
    faces = tuple(to_model(one)[anatomy.skin].astype(np.float32) for one in (truth, head))
    return Trial(person.name, values, faces=(faces[0], faces[1]))


def _by_method(
    model: HeadModel, skull: Array, points: Array, experiment: Experiment, methods: tuple[str, ...]
) -> dict[Score, float]:
    predictors = {method: FacePredictor(model, skull, method) for method in methods}
    heads = {method: predictor(Attributes()) for method, predictor in predictors.items()}
    heads["the mean face"] = predictors[methods[0]].pose(model.prior.shape.mean)
    return {
        experiment.of(name): face_error(points, model.prior.anatomy.skin_surface(head))
        for name, head in heads.items()
    }


def _by_weight(predictor: FacePredictor, points: Array) -> dict[Score, float]:
    """A CT comes with no weight, so the best of three stands for a weight that someone knew roughly."""
    if regressor_of(predictor.model, "weight") is None:
        return {}
    anatomy = predictor.model.prior.anatomy
    errors = [
        face_error(points, anatomy.skin_surface(predictor(Attributes(weight=kg))))
        for kg in (None, _SLIM_KG, _HEAVY_KG)
    ]
    best = f"the best of none, {_SLIM_KG} and {_HEAVY_KG} kg"
    return {scores.FACE_BY_WEIGHT.of("none"): errors[0], scores.FACE_BY_WEIGHT.of(best): min(errors)}


def _with_band(
    model: HeadModel, fitted: SkullFit, points: Array, case: str
) -> tuple[dict[Score, float], Array]:
    anatomy = model.prior.anatomy
    predictor = FacePredictor.of(model, fitted)
    head = predictor(Attributes())
    nearest = closest_points(anatomy.skin_surface(head), points)
    band = BAND_SDS * nearest.interpolate(predictor.uncertainty(Attributes()))
    return {
        scores.FACE_BY_BONE_GIVEN.of(case): float(nearest.distances.mean()),
        scores.INSIDE_BAND.of(case): float(np.mean(nearest.distances < band)),
        scores.BAND_WIDTH.of(case): float(band.mean()),
    }, head


def _skull_errors(model: HeadModel, face: Fit, truth: Array, experiment: Experiment) -> dict[Score, float]:
    """Along the true skull's normal, between corresponding vertices."""
    prior, anatomy = model.prior, model.prior.anatomy
    heads = {method: skull_under(model, face, method) for method in SKULL_METHODS}
    heads["the mean skull"] = procrustes(prior.shape.mean, face.vertices, anatomy.face)(prior.shape.mean)
    even = prior.spread(prior.on_skull, 4.0)
    normals = Surface(truth, anatomy.triangles).normals[even]
    return {
        experiment.of(name): float(np.abs(dot((head - truth)[even], normals)).mean())
        for name, head in heads.items()
    }


def with_likeness(model: HeadModel, trials: list[Trial], rivals: int = 19) -> list[Trial]:
    """Adds whether each prediction is nearer its own true face than the rivals', all placed rigidly on it."""
    anatomy = model.prior.anatomy
    even = model.prior.spread(anatomy.face & model.prior.on_skin, 4.0)
    truths = {one.name: one.faces[0][even] for one in trials if one.faces}
    random, judged = np.random.default_rng(0), []
    for one in trials:
        if one.faces and len(truths) > 1:
            predicted = anatomy.skin_surface(one.faces[1]).cloud[even]
            others = random.permutation([name for name in truths if name != one.name])[:rivals]
            own, *theirs = (_gap(truths[name], predicted) for name in (one.name, *others))
            experiment = Experiment(f"Nearer its own face than {len(others)} others", scores.SHARE)
            one = replace(
                one,
                values=one.values
                | {
                    experiment.of(DEFAULT_METHOD): float(own < min(theirs)),
                    experiment.of("chance"): 1 / (len(others) + 1),
                },
            )
        judged.append(one)
    return judged


def _gap(face: Array, predicted: Cloud) -> float:
    return float(
        np.abs(dot(procrustes(face, predicted.points)(face) - predicted.points, predicted.normals)).mean()
    )
