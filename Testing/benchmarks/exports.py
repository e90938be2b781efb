"""The exports against others' labels, a real CT and MNE's checks.

python Testing/benchmarks/exports.py DATA [tissues pseudo-ct mne] [--flat SEGMENTATION]

`--flat` gives the labels for the pseudo-CT's baseline, such as those that version 0.1.0 makes of that T1.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import mne
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from export_checks import colin_dice, inner_skull_error, least_gap, montage_error, pseudo_ct_errors

import FaceReconstructionLib as fr
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects


def tissues(options, out):
    result = fr.fit(options.data / "pairs/colin27-t1.nii.gz", out, export="tissues,electrodes")
    found = fr.read_volume(out / "tissues.nii.gz").voxels
    # The baseline cuts the same cavity's values at the quantiles of a usual brain.
    naive, cavity = found.copy(), np.isin(found, [1, 2, 3])
    values = result.volume.voxels[cavity]
    naive[cavity] = 3 - np.digitize(values, np.percentile(values, [18, 64]))
    for name, voxels in (("tissues", found), ("two thresholds", naive)):
        print(
            name,
            {key: round(float(value), 3) for key, value in colin_dice(options.data, out, voxels).items()},
        )
    print(f"Electrodes: {montage_error(out, False):.1f} mm from MNE's, and {montage_error(out):.1f} aligned")


def pseudo_ct(options, out):
    result = fr.fit(options.data / "pairs/visible-male-t1.mha", out, export="pseudo-ct")
    labels = fr.read_volume(options.flat) if options.flat else result.segmentation
    print("Pseudo-CT: {:.0f} HU; flat values: {:.0f} HU".format(*pseudo_ct_errors(options.data, out, labels)))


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


PARTS = {"tissues": tissues, "pseudo-ct": pseudo_ct, "mne": bem}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--flat")
    chosen = parser.parse_args()
    mne.set_log_level("error")
    for part in chosen.parts or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](chosen, Path(scratch))
