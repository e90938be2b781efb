"""Eyeballs, sex and the craniometrics' steadiness: python Testing/benchmarks/casework.py DATA"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from casework_trials import bare_skull_and_eyeballs, changes_when_coarse

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.models.casework import casework_of
from FaceReconstructionLib.io.tables.attributes import attributes_by_subject
from FaceReconstructionLib.models.head.casework import EYE_CENTRES
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.portrait.eyeballs import find_eyeballs, like_a_t1


def held_out(data, model):
    scans = [one for one in find_subjects(data / "mr-cohort", Modality.MR) if one.fold == HELD_OUT_FOLD]
    table = attributes_by_subject(data / "mr-cohort" / "attributes.csv", [one.name for one in scans])[0]
    usual, errors, sexes = casework_of(model).eye_centres(model.prior.shape.mean), [], []
    for scan in scans:
        result, truth = bare_skull_and_eyeballs(scan.read(), model)
        ours = np.array([result.craniometry.landmarks[name] for name in EYE_CENTRES])
        errors.append([length(ours - truth), length(result.predictor.pose(usual) - truth)])
        if scan.name in table and table[scan.name].sex:
            sexes.append([result.craniometry.male_probability, table[scan.name].sex == "male"])
    for name, own in zip(("rule", "mean head"), np.swapaxes(errors, 0, 1), strict=True):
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
            ours = [result.craniometry.landmarks[eye] for eye in EYE_CENTRES]
            errors.append([length(ours - truth), length(pose(usual) - truth)])
        means, count = np.nanmean(errors, axis=(0, 2)), np.isfinite(errors).sum() // 2
        print(f"Eyeballs, {count} in {name}: rule {means[0]:.2f} mm, mean head {means[1]:.2f} mm")


def steadiness(data, model):
    for name in ("visible-female", "invesalius"):
        changes = changes_when_coarse(fr.read_volume(data / "ct" / f"{name}.nii.gz"), model, range(3))
        sizes = np.abs(list(changes.values()))
        print(f"{name}: {np.sum(sizes <= 1)} of {sizes.size} within 1 mm, mean {np.nanmean(sizes):.2f} mm")
        print(
            {measure: own.round(1).tolist() for measure, own in changes.items() if not (abs(own) <= 1).all()}
        )


if __name__ == "__main__":
    for trial in (steadiness, held_out, eyeballs_in_ct):
        trial(Path(sys.argv[1]), fr.load_model())
