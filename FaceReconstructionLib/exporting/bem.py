"""A FreeSurfer subject's folder for MNE-Python: the three surfaces of a boundary element model (BEM).

Each surface is one radius along each ray of the same icosphere. So each has the topology of a sphere and
cannot cut itself, and surfaces whose radii are in order are nested, however far MNE decimates them.
"""

import gzip
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..geometry.meshing.smoothing import feathered, smoothed
from ..geometry.surface import Surface
from ..geometry.vectors import Array, dot, length, unit
from ..geometry.volume import Volume
from ..io.volumes.nifti import REVERSED_AXES
from ..optional import require
from ..segmentation.labels import Label
from .head import Head
from .rays import exits, first_exit, last_exit

SUBJECT = "mne"
SURFACES = ("inner_skull", "outer_skull", "outer_skin")
T1_FILE, FIDUCIALS_FILE = f"{SUBJECT}/mri/T1.mgz", f"{SUBJECT}/bem/{SUBJECT}-fiducials.fif"
FILES = (T1_FILE, FIDUCIALS_FILE, *(f"{SUBJECT}/bem/{name}.surf" for name in SURFACES))

_ICOSPHERE = 9005  # of 10,242 vertices. MNE decimates only a surface that has them in its own order.
_GAP_MM = 2.5  # a BEM loses accuracy where its surfaces come closer
_THICKEST_VAULT_MM, _THICKEST_BASE_MM = 20.0, 7.0  # below the brain, more would take in the face
_LEAST_COSINE = 0.3  # between a ray and a normal; a steeper wall is a step that smoothing has left
_SIDE = 256
_LEFT_INFERIOR_ANTERIOR = np.array([[-1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_WHITE_PERCENTILE = 99.9


def bem_surfaces(head: Head) -> dict[str, Surface]:
    """The inner skull, the outer skull and the skin, in RAS millimetres and with their records."""
    sphere, labels = _icosphere(), head.completed
    centre = head.cavity.vertices.mean(axis=0)
    rays = unit(head.from_mean(sphere.vertices) - head.from_mean(np.zeros(3)))

    def surface_at(radii: Array) -> Surface:
        return sphere.moved_to(centre + radii[:, None] * rays)

    def beyond(start: Array, way_out: Callable[[Array, Array], Array], inside: Array, reach: float) -> Array:
        return exits(way_out, labels.holding(inside), centre + start[:, None] * rays, rays, reach)

    def clear_of(below: Array, radii: Array) -> Array:
        """Pushed out where they come too near the surface below."""
        cosines = np.maximum(dot(surface_at(below).normals, rays), _LEAST_COSINE)
        return radii + feathered(sphere, np.maximum(below + _GAP_MM / cosines - radii, 0))

    reach = length(head.cavity.vertices - centre).max() + _THICKEST_VAULT_MM
    inner = beyond(np.zeros(len(rays)), last_exit, labels.voxels == Label.INTRACRANIAL, reach)
    inner = _faired(sphere, np.maximum(inner, _GAP_MM), 3)

    bone = beyond(inner, last_exit, labels.voxels == Label.CRANIUM, _THICKEST_VAULT_MM)
    most = np.interp(sphere.vertices[:, 2], [-0.5, -0.2], [_THICKEST_BASE_MM, _THICKEST_VAULT_MM])
    outer = clear_of(inner, _faired(sphere, inner + smoothed(sphere, np.minimum(bone, most), 3), 6))

    # The labels go on to the shoulders, and the fitted skin ends at the neck.
    neck = _above_neck_cut(head, centre, rays)
    reach = length(head.skin.vertices - centre).max() - inner.min()
    # The first way out passes under ears and nose, but would follow the airways that defacing has opened.
    way_out = last_exit if head.labels.defaced else first_exit
    skin = np.minimum(inner + beyond(inner, way_out, labels.voxels > 0, reach), neck)
    skin = clear_of(outer, _faired(sphere, skin, 8))

    surfaces = {}
    for name, radii, near in zip(
        SURFACES, (inner, outer, skin), (head.skull, head.skull, head.skin), strict=True
    ):
        surface = surface_at(radii)
        record = head.record_on(near, surface.vertices)
        surfaces[name] = replace(surface, record=record, defaced=head.labels.defaced)
    return surfaces


@cache
def _icosphere() -> Surface:
    with TemporaryDirectory() as scratch:  # MNE would unpack the file again for each step back through it
        path = Path(scratch, "icos.fif")
        path.write_bytes(gzip.decompress((files("mne") / "data/icos.fif.gz").read_bytes()))
        ico = require("mne").read_bem_surfaces(path, s_id=_ICOSPHERE, verbose="error")
    return Surface(unit(ico["rr"]), ico["tris"].astype(int))


def _faired(sphere: Surface, radii: Array, steps: int) -> Array:
    """Smoothed, with the smooth part of what that took off put back, so that nothing shrinks."""
    smooth = smoothed(sphere, radii, steps)
    return smooth + smoothed(sphere, radii - smooth, steps)


def _above_neck_cut(head: Head, centre: Array, rays: Array) -> Array:
    """How far each ray runs before it meets the plane that closes the fitted skin."""
    cut = head.meshes.vertices[head.prior.anatomy.neck_cut]
    middle = np.median(cut, axis=0)
    normal = np.linalg.svd(cut - middle, full_matrices=False)[2][2]
    normal *= np.sign(normal @ (middle - centre))
    return (middle - centre) @ normal / np.maximum(rays @ normal, 1e-6)


def write_subject(folder: Path, head: Head) -> None:
    mne, nibabel = require("mne"), require("nibabel")
    assert head.scan is not None
    surfaces = head.once(bem_surfaces)
    t1 = conformed(head.scan, surfaces["outer_skull"].vertices)
    image = nibabel.MGHImage(t1.voxels.T, t1.affine[:, REVERSED_AXES])
    for name in (T1_FILE, FIDUCIALS_FILE):
        (folder / name).parent.mkdir(parents=True)
    image.to_filename(folder / T1_FILE)

    centre = image.header["Pxyz_c"].astype(float)  # the origin of FreeSurfer's surface frame
    geometry = {
        "head": [2, 0, 20],
        "valid": "1  # volume info valid",
        "filename": "../mri/T1.mgz",
        "volume": image.shape,
        "voxelsize": np.ones(3),
        **dict(zip(("xras", "yras", "zras"), _LEFT_INFERIOR_ANTERIOR.T, strict=True)),
        "cras": centre,
    }
    for name, surface in surfaces.items():
        path, stamp = folder / SUBJECT / "bem" / f"{name}.surf", f"FaceReconstruction. {head.caveat}"
        nibabel.freesurfer.write_geometry(path, surface.vertices - centre, surface.triangles, stamp, geometry)
        nibabel.freesurfer.write_morph_data(path.with_suffix(".inferred"), surface.full_record.status)

    fiff = mne.io.constants.FIFF
    nasion, left, right = (head.fiducials.points - centre) / 1000
    points = [
        {"kind": fiff.FIFFV_POINT_CARDINAL, "ident": ident, "r": point}
        for ident, point in (
            (fiff.FIFFV_POINT_LPA, left),
            (fiff.FIFFV_POINT_NASION, nasion),
            (fiff.FIFFV_POINT_RPA, right),
        )
    ]
    mne.io.write_fiducials(folder / FIDUCIALS_FILE, points, fiff.FIFFV_COORD_MRI, verbose="error")


def conformed(scan: Volume, braincase: Array) -> Volume:
    """As FreeSurfer conforms a scan: bytes in a cube of 256 mm, about the scan's own centre.

    So the surfaces share their frame with those of recon-all on the same scan. Only where that cube would
    cut the braincase is it centred on the head.
    """
    centre = scan.to_world(np.array(scan.voxels.shape) / 2)
    if np.abs(braincase - centre).max() > _SIDE / 2:
        centre = (braincase.min(axis=0) + braincase.max(axis=0)) / 2
    affine = np.eye(4)
    affine[:3, :3] = _LEFT_INFERIOR_ANTERIOR
    affine[:3, 3] = centre - _LEFT_INFERIOR_ANTERIOR @ np.full(3, _SIDE / 2)
    cube = Volume(np.zeros((_SIDE,) * 3, np.uint8), affine[:, REVERSED_AXES])
    if scan.has_grid_of(cube) and scan.voxels.dtype == np.uint8:
        return scan
    fine = scan.binned(1.0)
    black, white = np.nanpercentile(fine.voxels[::3, ::3, ::3], [1, _WHITE_PERCENTILE])
    grey = fine.voxels - np.float32(black)
    grey *= np.float32(255 / (white - black))
    grey += np.float32(0.5)  # bytes are rounded down
    np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey)  # unlike clip, these drop NaN
    corners = cube.to_index(
        fine.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(grey.shape) + 1) - 1)
    )
    low, high = np.clip([corners.min(axis=0), corners.max(axis=0) + 1], 0, _SIDE).astype(int)
    window = cube.cropped(tuple(map(slice, low, high)))
    window.voxels[...] = fine.holding(grey).interpolated_on(window).voxels
    return cube
