"""Eyeballs, sex and the craniometrics' steadiness: python Testing/benchmarks/casework.py DATA"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from casework_trials import bare_skulls_and_eyeballs, changes_when_coarse, eye_centres

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.models.casework import casework_of
from FaceReconstructionLib.io.tables.attributes import attributes_by_subject
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.portrait.eyeballs import find_eyeballs, like_a_t1


def held_out(data, model):
    scans = [one for one in find_subjects(data / "mr-cohort", Modality.MR) if one.fold == HELD_OUT_FOLD]
    table = attributes_by_subject(data / "mr-cohort" / "attributes.csv", [one.name for one in scans])[0]
    usual, errors, sexes = casework_of(model).eye_centres(model.prior.shape.mean), [], []
    for scan in scans:
        (result, from_labels), truth = bare_skulls_and_eyeballs(scan.read(), model)
        guesses = eye_centres(result), eye_centres(from_labels), result.predictor.pose(usual)
        errors.append([length(one - truth) for one in guesses])
        if scan.name in table and table[scan.name].sex:
            sexes.append([result.craniometry.male_probability, table[scan.name].sex == "male"])
    for name, own in zip(("skull.ply", "labels", "mean head"), np.swapaxes(errors, 0, 1), strict=True):
        print(
            f"Eyeballs, {name}: mean {np.nanmean(own):.2f} mm, 90th centile {np.nanquantile(own, 0.9):.2f} mm"
        )
    print(f"{np.isfinite(np.array(errors)[:, 0]).sum()} eyes")
    male, is_male = np.array(sexes, float).T
    is_right, sure = (male > 0.5) == is_male, np.maximum(male, 1 - male)
    print(f"Sex: {is_right.sum()} of {len(male)} right, {is_male.sum():.0f} men")
    print(f"Brier score {np.mean((male - is_male) ** 2):.3f}")
    for group in (sure < 0.85, sure >= 0.85):
        print(f"{group.sum()} skulls, said {sure[group].mean():.0%}, right {is_right[group].mean():.0%}")


def eyeballs_in_ct(data, model):
    held = [one.path for one in find_subjects(data / "ct-cohort", Modality.CT) if one.fold == HELD_OUT_FOLD]
    finer = [data / "ct" / f"{name}.nii.gz" for name in ("cerr", "invesalius", "visible-female")]
    usual = casework_of(model).eye_centres(model.prior.shape.mean)
    for name, paths in (("held-out CTs", held), ("finer CTs", finer)):
        errors = []
        for ct in map(fr.read_volume, paths):
            result = fr.reconstruct(ct, model=model)
            pose, marks = result.predictor.pose, result.anatomy.landmarks(result.vertices)
            truth = find_eyeballs(like_a_t1(ct), marks, pose.rotation)
            errors.append([length(eye_centres(result) - truth), length(pose(usual) - truth)])
        means, count = np.nanmean(errors, axis=(0, 2)), np.isfinite(errors).sum() // 2
        print(f"Eyeballs, {count} in {name}: rule {means[0]:.2f} mm, mean head {means[1]:.2f} mm")


def eyeballs_in_the_pair(data, model):
    result = fr.reconstruct(data / "pairs" / "visible-male-ct.nii.gz", model=model)
    pose, marks = result.predictor.pose, result.anatomy.landmarks(result.vertices)
    truth = find_eyeballs(fr.read_volume(data / "pairs" / "visible-male-t1.mha"), marks, pose.rotation)
    usual = pose(casework_of(model).eye_centres(model.prior.shape.mean))
    rule, baseline = (length(one - truth).mean() for one in (eye_centres(result), usual))
    print(f"Eyeballs of the pair: rule {rule:.2f} mm, mean head {baseline:.2f} mm")


def steadiness(data, model):
    for name in ("ct/cerr", "ct/visible-female", "ct/invesalius", "pairs/visible-male-ct"):
        ct = fr.read_volume(data / f"{name}.nii.gz")
        changes = changes_when_coarse(ct, partial(fr.reconstruct, model=model), range(3))
        sizes = np.abs(list(changes.values()))
        print(f"{name}: {np.sum(sizes <= 1)} of {sizes.size} within 1 mm, mean {np.nanmean(sizes):.2f} mm")
        print(f"Largest {np.nanmax(sizes):.1f} mm")
        print(
            {measure: own.round(1).tolist() for measure, own in changes.items() if not (abs(own) <= 1).all()}
        )


if __name__ == "__main__":
    for trial in (steadiness, held_out, eyeballs_in_ct, eyeballs_in_the_pair):
        trial(Path(sys.argv[1]), fr.load_model())
