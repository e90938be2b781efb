"""Exports against what others drew or scanned, for the tests and the benchmark."""

import mne
import nibabel
import numpy as np
from scipy import ndimage
from shapes import dice

import FaceReconstructionLib as fr
from FaceReconstructionLib.exporting.bem import SURFACES
from FaceReconstructionLib.geometry.meshing.polydata import isosurface
from FaceReconstructionLib.geometry.procrustes import similarity
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.geometry.volume import large_components
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.segmentation.masks import among, beyond_plane

# Each region's values in our tissues, in Colin 27's labels and in SAMSEG's.
OURS = {"white": [1], "grey": [2], "CSF": [3], "brain": [1, 2], "vault": [7, 8], "eyes": [6]}
COLIN = {"white": [5], "grey": [4], "CSF": [3], "brain": [4, 5], "vault": [2]}
_WHITE = [2, 41, 7, 46, 16, 28, 60, 77, 85]  # with the brain stem and the ventral diencephalon
_GREY = [3, 42, 8, 47, 10, 49, 11, 50, 12, 51, 13, 52, 17, 53, 18, 54, 26, 58, 80]
_FLUID = [24, 4, 43, 5, 44, 14, 15, 72, 30, 62, 31, 63]  # with vessels and the choroid plexus
SAMSEG = {
    "white": _WHITE,
    "grey": _GREY,
    "CSF": _FLUID,
    "brain": _WHITE + _GREY,
    "vault": [165],
    "eyes": [259],
}


def surface_in(folder, name):
    """In the scan's frame, by way of T1.mgz as MNE goes."""
    image = nibabel.load(folder / "mne/mri/T1.mgz")
    vertices, triangles = mne.read_surface(folder / f"mne/bem/{name}.surf")
    to_scan = image.affine @ np.linalg.inv(image.header.get_vox2ras_tkr())
    return fr.Surface(nibabel.affines.apply_affine(to_scan, vertices), triangles.astype(int))


def distances(points, surface):
    return length(surface.closest(points).points - points)


def least_gap(folder):
    inner, outer, skin = (surface_in(folder, name) for name in SURFACES)
    return min(distances(below.vertices, above).min() for below, above in ((inner, outer), (outer, skin)))


def inner_skull_error(folder):
    """The mean distance from the surface to the label's boundary, where the scan shows that."""
    labels, inner = fr.FitOutputs.read(folder).segmentation, surface_in(folder, "inner_skull")
    boundary = isosurface(labels.holding((labels.voxels == Label.INTRACRANIAL).astype(np.float32)), 0.5)
    is_seen = nibabel.freesurfer.read_morph_data(folder / "mne/bem/inner_skull.inferred") == 0
    return distances(inner.vertices[is_seen & labels.covers(inner.vertices)][::4], boundary).mean()


def standard_montage(names):
    """MNE's, which was measured on Colin 27. Older versions give it the other name."""
    known = mne.channels.get_builtin_montages()
    montage = mne.channels.make_standard_montage(
        "colin27_1005" if "colin27_1005" in known else "standard_1005"
    )
    return 1000 * np.array([montage.get_positions()["ch_pos"][name] for name in names])


def montage_error(folder, aligned=True):
    ours = fr.read_landmarks(folder / "electrodes.mrk.json")
    standard = standard_montage(ours.names)
    return length((similarity(standard, ours.points)(standard) if aligned else standard) - ours.points).mean()


def tissue_dice(truth, values, folder, tissues=None):
    """Against labels with these `values` for each region. The vault is what lies above the brows."""
    tissues = fr.read_volume(folder / "tissues.nii.gz").voxels if tissues is None else tissues
    brow = fr.read_landmarks(folder / "landmarks.mrk.json")["skull_supraorbitale_left"]
    regions = {"vault": beyond_plane(truth, brow, np.array([0.0, 0, 1]))}
    return {
        name: dice(
            among(truth.voxels, theirs) & regions.get(name, True),
            among(tissues, OURS[name]) & regions.get(name, True),
        )
        for name, theirs in values.items()
    }


def pseudo_ct_errors(ct, folder, labels):
    """Mean absolute errors in HU: ours, and that of the best flat value for each of these labels.

    They are taken in the CT's head with its cavities, on the CT's grid, where the MR has data too.
    """
    ours = fr.read_volume(folder / "pseudo-ct.nii.gz")
    body = large_components(ndimage.binary_opening(ct.voxels > -500, iterations=2))
    head = np.stack([ndimage.binary_fill_holes(layer) for layer in body])
    estimates = ours.sample(ct.to_world(np.argwhere(head)))
    compared = np.isfinite(estimates)
    truth, flat = ct.voxels[head][compared], labels.resampled_like(ct).voxels[head][compared]
    medians = {value: np.median(truth[flat == value]) for value in np.unique(flat) if value}
    baseline = np.select([flat == value for value in medians], list(medians.values()), -1000)
    return np.abs(estimates[compared] - truth).mean(), np.abs(baseline - truth).mean()
