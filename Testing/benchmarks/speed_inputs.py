"""The inputs that `speed.py` makes from the data."""

import shutil

import numpy as np
from known_faces import KnownFaces, write_specimen

from FaceReconstructionLib import Landmarks, Specimen, Surface, fit
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.io.landmarks.files import write_landmarks
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.io.volumes.files import read_volume, write_volume

T1 = "mr/t1-pycortex.nii.gz"
FACE_SEEDS = range(100, 116)


def make_inputs(data, out):
    t1 = read_volume(data / T1)
    fine = t1.binned(0).refined(0.5)
    write_volume(out / "t1-0.5mm.nrrd", fine.holding(fine.voxels.astype("int16")))
    write_volume(out / "t1-1mm.nrrd", t1.holding(t1.voxels.astype("int16")))
    first = fit(out / "t1-1mm.nrrd", out / "first")
    vault = np.flatnonzero(first.model.prior.anatomy.vault)
    write_landmarks(
        out / "correction.mrk.json", Landmarks(("bone",), first.vertices[vault[[len(vault) // 2]]] + 1.5)
    )

    ct = read_volume(data / "ct/invesalius.nii.gz").binned(0)
    for name, count in (("200k", 200_000), ("2M", 2_000_000)):
        spacing, coarse = 1.0, ct.binned(2.0) if count < 1e6 else ct
        for _ in range(3):
            bone = threshold_surface(coarse.refined(spacing))
            spacing *= np.sqrt(len(bone.triangles) / count)
        write_ply(out / f"skull-{name}.ply", bone)
        print(name, len(bone.triangles), "triangles")

    known = KnownFaces(data)
    write_ply(out / "face-large.ply", known.scan(116, 200_000, even=True)[0].surface)
    for folder in ("faces", "200", "2000"):
        write_specimen(out / folder, known.template)
    for seed in FACE_SEEDS:
        write_specimen(out / "faces", known.scan(seed)[0])
    mesh = known.template.surface
    for seed in range(2000):  # in shuffled order and with a hole, so that each must be registered
        truth, order = known.truth(seed), np.random.default_rng(seed).permutation(len(mesh.vertices))
        kept = mesh.triangles[(length(truth - truth[order[0]]) > 15)[mesh.triangles].all(axis=1)]
        marks = Landmarks(known.template.landmarks.names, truth[known.marked])
        marks.points[length(marks.points - truth[order[0]]) < 15] = np.nan
        for folder in ("200", "2000")[seed >= 200 :]:
            write_specimen(
                out / folder, Specimen(f"s{seed}", Surface(truth[order], np.argsort(order)[kept]), marks)
            )

    scans = sorted((data / "mr-cohort").glob("*.nii.gz"))
    for count in (20, 200):
        (out / f"cases-{count}").mkdir()
        for index in range(count):
            shutil.copy(scans[index % len(scans)], out / f"cases-{count}" / f"{index:03}.nii.gz")
    (out / "made").touch()
