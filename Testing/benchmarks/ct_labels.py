"""The labels of CTs against their own values, beside the filled meshes and a plain threshold.

python Testing/benchmarks/ct_labels.py DATA [real naming cavity cost]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import facerecon
from scipy import ndimage

sys.path.insert(0, str(Path(__file__).parents[1]))
from dicom_files import write_series

from FaceReconstructionLib import Surface, Volume, fit, load_model, read_volume
from FaceReconstructionLib.geometry.volume import large_components
from FaceReconstructionLib.io.volumes.files import write_volume
from FaceReconstructionLib.segmentation.labels import BONE, Label, segment
from FaceReconstructionLib.segmentation.masks import grown
from FaceReconstructionLib.workflows.demo import generate_head

MODEL = load_model()
ANATOMY = MODEL.prior.anatomy


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def enclosed_air(ct):
    """Under -500 HU, with the body all round it in its axial slice. It owes nothing to the fit."""
    axis = np.abs(ct.affine[2, :3] / ct.spacing).argmax()
    body = ndimage.binary_opening(ct.voxels > -500, iterations=1)
    body = ndimage.binary_dilation(large_components(ndimage.binary_erosion(body)), iterations=3, mask=body)
    filled = np.stack([ndimage.binary_fill_holes(plane) for plane in np.moveaxis(body, axis, 0)], axis)
    return filled & (ct.voxels < -500)


def real(data):
    print("scan, labels: ml of bone over 2 mm from 150 HU; ml over 400 HU left soft; Dice of air")
    for name in ("cerr", "visible-female", "invesalius"):
        ct = read_volume(data / "ct" / f"{name}.nii.gz")
        result, ml = fit(ct), ct.spacing.prod() / 1000
        filled, far, air = (
            segment(ANATOMY, result.vertices, ct).voxels,
            ~grown(ct.voxels > 150, 2, ct.spacing),
            enclosed_air(ct),
        )
        plain = np.select([ct.voxels > 300, ct.voxels > -500, filled > 0], [Label.CRANIUM, 1, Label.AIR])
        for kind, labels in (("ours", result.segmentation.voxels), ("meshes", filled), ("threshold", plain)):
            left = np.isin(labels, [Label.SOFT_TISSUE, Label.INTRACRANIAL, Label.EYES]) & (ct.voxels > 400)
            print(
                f"{name}, {kind}: {(np.isin(labels, BONE) & far).sum() * ml:.1f}; {left.sum() * ml:.1f}; "
                f"{dice((labels == Label.AIR) & (filled > 0), air & (filled > 0)):.2f}"
            )


def naming(data):
    """A CT simulated from an atlas, whose authors have named its bones."""
    atlas = read_volume(data / "ct" / "spl-labels.nrrd")
    true = {Label.CRANIUM: atlas.voxels == 10, Label.MANDIBLE: atlas.voxels == 25}
    true[Label.SPINE] = (atlas.voxels >= 11) & (atlas.voxels <= 17)
    bone = np.any(list(true.values()), axis=0)
    flesh = ndimage.binary_fill_holes(atlas.holding(atlas.voxels > 0).blurred(6).voxels > 0.06)
    result = fit(
        atlas.holding(np.where(bone, 1000.0, np.where(flesh, 30.0, -1000.0))).blurred(0.5), modality="ct"
    )
    for kind, labels in (("ours", result.segmentation), ("meshes", segment(ANATOMY, result.vertices, atlas))):
        shares = [f"{label.name} {np.mean(labels.voxels[mask] == label):.3f}" for label, mask in true.items()]
        print(f"share of each bone named rightly, {kind}:", *shares)


def cavity(data):
    """Generated heads, whose intracranial volume is known."""
    for slices in (1, 3):
        errors = []
        for seed in range(3):
            head = generate_head(MODEL.prior, np.random.default_rng(seed))
            labels = segment(ANATOMY, head, Volume.around(head, 1.0, 10))
            values = labels.holding(np.array([-1000, 30, 1200, 1200, 30], np.float32)[labels.voxels])
            values, depth = values.blurred(0.6), values.voxels.shape[2] // slices
            thick = (
                values.voxels[..., : depth * slices].reshape(*values.voxels.shape[:2], depth, -1).mean(axis=3)
            )
            ct = Volume(thick, values.affine @ np.diag([1, 1, slices, 1]))
            result, true = fit(ct), Surface(head, ANATOMY.cavity_triangles).enclosed_volume
            found = result.segmentation, segment(ANATOMY, result.vertices, ct)
            errors.append(
                [100 * ((one.voxels == Label.INTRACRANIAL).sum() * slices / true - 1) for one in found]
            )
        print(
            f"intracranial volume, {slices} mm slices, % error of ours and of the meshes:",
            np.mean(errors, 0).round(2),
        )


def cost(data):
    ct = read_volume(data / "ct" / "visible-female.nii.gz")
    fine = ct.holding(ct.voxels.astype(np.float32)).refined(0.5)
    voxels = np.pad(fine.voxels[:450].astype(np.int16), ((0, 0), (21, 22), (55, 56)), constant_values=-1000)
    random, unscanned = np.random.default_rng(0), np.hypot(*(np.indices((512, 512)) - 255.5)) > 256
    for plane in voxels:  # noisy and padded as a scanner leaves it, and so as slow to unpack
        plane += random.normal(0, 20, plane.shape).astype(np.int16)
        plane[unscanned] = -3024
    with tempfile.TemporaryDirectory() as folder:
        for step in (2, 1):
            scan = Volume(voxels[::step, ::step, ::step], fine.affine @ np.diag([step, step, step, 1]))
            write_volume(Path(folder, f"{step}.nii.gz"), scan)
            write_series(Path(folder, f"{step}.dicom"), scan, 1)
            for kind in ("nii.gz", "dicom"):
                cost = facerecon(
                    "fit", Path(folder, f"{step}.{kind}"), "--out", Path(folder, f"{kind}{step}")
                )
                print(f"fit at {step / 2} mm, {kind}: {cost[0]:.1f} s, {cost[1]:.2f} GB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, naming, cavity, cost)}
    for wanted in sys.argv[2:] or parts:
        parts[wanted](Path(sys.argv[1]))
