"""The exports against others' labels, a real CT and MNE's checks.

python Testing/benchmarks/exports.py DATA [tissues pseudo-ct simulated mne] [--flat LABELS] [--samseg DIR]

`--flat` gives the labels for the pseudo-CT's baseline, such as those that version 0.1.0 makes of that T1.
`--samseg` holds what `run_samseg` wrote for the two 1 mm T1s, as t1-adi/seg.mgz and t1-pycortex/seg.mgz.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import mne
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from ct_simulation import SimulatedFromCt
from export_checks import (
    COLIN,
    SAMSEG,
    inner_skull_error,
    least_gap,
    montage_error,
    pseudo_ct_errors,
    tissue_dice,
)

import FaceReconstructionLib as fr
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects


def compare_tissues(scan, truth, values, out):
    result = fr.fit(scan, out, export="tissues,electrodes")
    found, truth = fr.read_volume(out / "tissues.nii.gz").voxels, fr.read_volume(truth)
    # The baseline cuts the same cavity's values at the quantiles of a usual brain.
    naive, cavity = found.copy(), np.isin(found, [1, 2, 3])
    inside = result.volume.voxels[cavity]
    naive[cavity] = 3 - np.digitize(inside, np.percentile(inside, [18, 64]))
    for name, voxels in (("tissues", found), ("two thresholds", naive)):
        overlaps = tissue_dice(truth.resampled_like(result.volume), values, out, voxels)
        print(f"{scan.name}, {name}:", ", ".join(f"{key} {value:.3f}" for key, value in overlaps.items()))


def tissues(options, out):
    pairs = options.data / "pairs"
    compare_tissues(pairs / "colin27-t1.nii.gz", pairs / "colin27-labels.nii.gz", COLIN, out)
    print(f"Electrodes: {montage_error(out, False):.1f} mm from MNE's, and {montage_error(out):.1f} aligned")
    for name in ("t1-adi", "t1-pycortex") if options.samseg else ():
        compare_tissues(options.data / f"mr/{name}.nii.gz", options.samseg / name / "seg.mgz", SAMSEG, out)


def compare_pseudo_ct(name, ct, out, labels):
    print("{}: pseudo-CT {:.1f} HU, flat values {:.1f} HU".format(name, *pseudo_ct_errors(ct, out, labels)))


def pseudo_ct(options, out):
    result = fr.fit(options.data / "pairs/visible-male-t1.mha", out, export="pseudo-ct")
    ct = fr.read_volume(options.data / "pairs/visible-male-ct.nii.gz")
    compare_pseudo_ct("The pair, with its own labels", ct, out, result.segmentation)
    if options.flat:
        compare_pseudo_ct(f"The pair, with {options.flat}", ct, out, fr.read_volume(options.flat))


def simulated(options, out):
    for name in ("cerr", "visible-female", "invesalius"):
        fitted = fr.fit(options.data / f"ct/{name}.nii.gz")
        truth = SimulatedFromCt(fitted.volume, fitted)
        result = fr.fit(truth.t1(1), out, modality="mr", export="pseudo-ct")
        # With the axial slices first, in which the head's cavities are filled.
        ct = fr.Volume(truth.ct.voxels.T, truth.ct.affine[:, [2, 1, 0, 3]])
        compare_pseudo_ct(f"A T1 simulated from {name}", ct, out, result.segmentation)


def bem(options, out):
    cohort = find_subjects(options.data / "mr-cohort", Modality.MR)
    held_out = [scan.path for scan in cohort if scan.fold == HELD_OUT_FOLD]
    for path in (*sorted((options.data / "mr").iterdir()), *held_out):
        try:
            quality = fr.fit(path, out, export="mne").verdict.quality
        except fr.FaceReconstructionError as error:
            print(path.name, error)
            continue
        if quality == "failed":
            print(path.name, "failed")
            continue
        solution = mne.make_bem_solution(mne.make_bem_model("mne", ico=2, subjects_dir=out))["solution"]
        mne.make_bem_model("mne", ico=4, subjects_dir=out)  # its checks, at the size that people solve
        assert np.isfinite(solution).all()
        print(
            f"{path.name} solves: error {inner_skull_error(out):.2f} mm, gap {least_gap(out):.2f} mm",
            flush=True,
        )


PARTS = {"tissues": tissues, "pseudo-ct": pseudo_ct, "simulated": simulated, "mne": bem}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--flat")
    parser.add_argument("--samseg", type=Path)
    chosen = parser.parse_args()
    mne.set_log_level("error")
    for part in chosen.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](chosen, Path(scratch))
