"""What `evaluate` does not measure of `fit`: simulated T1s with true bone, hard scans, and altered ones.

python Testing/benchmarks/mr_accuracy.py DATA [simulated hard altered]
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1]))
from alterations import SOUND, Altered, deviation
from ct_simulation import SimulatedFromCt

from FaceReconstructionLib import Surface, fit, load_model
from FaceReconstructionLib.evaluation.metrics import skin_error, true_face_points
from FaceReconstructionLib.evaluation.pair_trial import from_skin_alone
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.vectors import dot
from FaceReconstructionLib.training.simulation import simulate_t1
from FaceReconstructionLib.workflows.demo import generate_head

MODEL = load_model()
PRIOR, ANATOMY = MODEL.prior, MODEL.prior.anatomy
HARD = (
    "child-oblique.nii.gz",
    "t2-cropped.nii.gz",
    "thick-sagittal-dicom",
    "vault-only-4mm.mha",
    "t1-adi.nii.gz",
    "t1-pycortex.nii.gz",
)


def each(work, cases):
    print(*Parallel(-1)(delayed(work)(case) for case in cases), sep="\n", flush=True)


def from_ct(path):
    ct = fit(path)
    truth = SimulatedFromCt(ct.volume, ct)
    found = fit(truth.t1(0))
    guessed = ANATOMY.skull_surface(from_skin_alone(PRIOR, found.fit))
    return (
        f"| {path.name}: facial bone | {truth.facial_error(found.skull):.2f} mm | "
        f"{truth.facial_error(guessed):.2f} mm |"
    )


def from_model(seed):
    random = np.random.default_rng(seed)
    head = generate_head(PRIOR, random)
    found = fit(simulate_t1(ANATOMY, head, random))
    true, guessed = (
        Surface(v, ANATOMY.cavity_triangles).enclosed_volume / 1000
        for v in (head, from_skin_alone(PRIOR, found.fit))
    )
    errors = dot(found.vertices - head, Surface(head, ANATOMY.triangles).normals)[ANATOMY.skull]
    within = np.mean(np.abs(errors) < 2 * found.skull_maps["uncertainty"])
    return (
        f"| head {seed}: intracranial volume | {found.measurements[0].value / true - 1:+.1%} | "
        f"{guessed / true - 1:+.1%} | {within:.0%} within 2 SD |"
    )


def simulated(data):
    print("\nSimulated T1: the fit, and the skull predicted from the skin alone")
    each(from_ct, [data / "ct" / f"{name}.nii.gz" for name in ("cerr", "visible-female", "invesalius")])
    each(from_model, range(100, 104))


def hard_scan(path):
    found = fit(path)
    error = skin_error(true_face_points(found.volume, ANATOMY, found.fit), found.skin)
    return f"| {path.name} | {found.findings.weighting} | {error:.2f} mm | {found.verdict.quality} |"


def hard(data):
    print("\nSkin, over as much face as the scan shows")
    each(hard_scan, [data / "mr" / name for name in HARD])


def alterations_of(path):
    original = fit(path)
    altered, rows = Altered(original), [f"| {path.name} | skin | skull | |"]
    for name in SOUND:
        volume, pose = getattr(altered, name)()
        found = fit(volume)
        skin, skull = deviation(found, original, pose)
        rows.append(
            f"| {name} | {skin:.2f} mm | {skull:.2f} mm | {found.verdict.quality}, "
            f"{found.findings.weighting} |"
        )
    guessed = [ANATOMY.skull_surface(from_skin_alone(PRIOR, one.fit)) for one in (original, found)]
    apart = closest_points(guessed[1], pose(guessed[0].vertices[::10])).distances.mean()
    return "\n".join([*rows, f"| rescan, skull from the skin alone | | {apart:.2f} mm | |"])


def altered(data):
    print("\nAltered scans: the distance to the fit of the original, over what the scan holds")
    # From the training set, since these figures guide changes to the rules.
    each(alterations_of, [data / "mr-cohort" / "IXI034.nii.gz", data / "mr" / "t1-adi.nii.gz"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, hard, altered)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
