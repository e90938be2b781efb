"""The inputs of `speed.py`, each made from the data when it is first needed."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
from dicom_files import write_enhanced, write_series
from known_faces import KnownFaces, write_specimen

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.registration.nonrigid.projection import Registration

FACE_SEEDS = range(100, 116)
SMALL_T1, T1, LARGE_T1 = "mr-cohort/IXI013.nii.gz", "mr/t1-adi.nii.gz", "mr/t1-pycortex.nii.gz"
_CT_NOISE_HU = 12
_MR_NOISE = 0.005  # of the brightest tissue
_HOLE_MM = 15
_DICOM_TAGS = {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", "SliceThickness": 1}


def with_noise(volume, sd):
    """Interpolated or rounded voxels would compress far better than a scanner's."""
    noise = np.random.default_rng(0).standard_normal(volume.voxels.shape, np.float32)
    return volume.holding(volume.voxels + sd * noise)


def as_integers(volume):
    return volume.holding(np.rint(volume.voxels).astype(np.int16))


def t1(data, times=1):
    """With so many times the voxels."""
    scan = fr.read_volume(data / T1).binned(0)
    scan = scan.holding(scan.voxels * np.float32(1000 / np.percentile(scan.voxels, 99.5)))
    scan = scan.refined((scan.spacing.prod() / times) ** (1 / 3)) if times > 1 else scan
    noisy = with_noise(scan, 1000 * _MR_NOISE)
    return as_integers(noisy.holding(np.abs(noisy.voxels)))


def ct(data, spacing):
    scan = fr.read_volume(data / "ct/visible-female.nii.gz").binned(0)
    return as_integers(with_noise(scan.refined(spacing), _CT_NOISE_HU))


def skull(data, triangles):
    scan = fr.read_volume(data / "ct/visible-female.nii.gz").binned(0)
    coarse = threshold_surface(scan.binned(2.0))
    spacing = 2.0 * np.sqrt(len(coarse.triangles) / triangles)
    finest = scan.binned(2.0) if spacing > 1 else scan
    for _ in range(2):
        bone = threshold_surface(finest.refined(spacing))
        spacing *= np.sqrt(len(bone.triangles) / triangles)
    return bone


def face(data, triangles):
    known, vertices = KnownFaces(data), triangles / 2
    for _ in range(4):  # remeshing gives fewer than it is asked for
        mesh = known.scan(116, round(vertices), even=True)[0].surface
        vertices *= triangles / len(mesh.triangles)
    return mesh


def write_scanned_faces(path, data):
    known = KnownFaces(data)
    for specimen in (known.template, *(known.scan(seed)[0] for seed in FACE_SEEDS)):
        write_specimen(path, specimen)


def write_cohort(path, data, count):
    """Each is in shuffled order and has a hole, so that it must be registered."""
    known = KnownFaces(data)
    mesh = known.template.surface
    write_specimen(path, known.template)
    for seed in range(count - 1):
        truth, order = known.truth(seed), np.random.default_rng(seed).permutation(len(mesh.vertices))
        kept = mesh.triangles[(length(truth - truth[order[0]]) > _HOLE_MM)[mesh.triangles].all(axis=1)]
        marks = fr.Landmarks(known.template.landmarks.names, truth[known.marked])
        marks.points[length(marks.points - truth[order[0]]) < _HOLE_MM] = np.nan
        surface = fr.Surface(truth[order], np.argsort(order)[kept])
        write_specimen(path, fr.Specimen(f"s{seed}", surface, marks))


def write_study(path, data, count):
    """Faces whose correspondence is known, so that none needs matching, with made-up ages and groups."""
    known, random = KnownFaces(data), np.random.default_rng(0)
    mesh, names = known.template.surface, known.template.landmarks.names
    truths = {f"s{seed}": known.truth(seed) for seed in range(count)}
    marks = {name: fr.Landmarks(names, truth[known.marked]) for name, truth in truths.items()}
    few = [fr.Specimen(name, mesh.moved_to(truths[name]), marks[name]) for name in list(truths)[:3]]
    start = fr.build(few, workers=1)
    subjects = tuple(
        replace(
            start.cohort.subjects[0], name=name, registration=Registration.exact(truth), landmarks=marks[name]
        )
        for name, truth in truths.items()
    )
    table = path.with_suffix(".csv")
    rows = [
        f"{name},{random.uniform(20, 80):.0f},{('lean', 'fat')[row % 2]}" for row, name in enumerate(truths)
    ]
    table.write_text("\n".join(["id,age,diet", *rows]))
    everyone = replace(start.table, ids=tuple(truths))
    study = replace(start, cohort=replace(start.cohort, subjects=subjects), table=everyone)
    fr.write_study(path, fr.build(study, attributes=table))


def write_cases(path, data, count):
    path.mkdir()
    scans = sorted((data / "mr-cohort").glob("*.nii.gz"))
    for index in range(count):
        shutil.copy(scans[index % len(scans)], path / f"{index:03}.nii.gz")


def _written(write, make, *arguments):
    return lambda path, data: write(path, make(data, *arguments))


MAKERS = {
    "t1.nii.gz": _written(fr.write_volume, t1),
    "t1-tenfold.nii.gz": _written(fr.write_volume, t1, 10),
    "t1-dicom": _written(partial(write_series, number=1, modality="MR", **_DICOM_TAGS), t1),
    "ct-1mm.nii.gz": _written(fr.write_volume, ct, 1.0),
    "ct-0.5mm.nii.gz": _written(fr.write_volume, ct, 0.5),
    "ct-1mm.dcm": _written(write_enhanced, ct, 1.0),
    "ct-0.5mm.dcm": _written(write_enhanced, ct, 0.5),
    "skull-200k.ply": _written(fr.write_surface, skull, 200_000),
    "skull-2M.ply": _written(fr.write_surface, skull, 2_000_000),
    "face-25k.ply": _written(fr.write_surface, face, 25_000),
    "face-250k.ply": _written(fr.write_surface, face, 250_000),
    "faces": write_scanned_faces,
    **{f"cohort-{count}": partial(write_cohort, count=count) for count in (10, 100, 2000)},
    **{f"study-{count}.frstudy": partial(write_study, count=count) for count in (100, 1000)},
    **{f"cases-{count}": partial(write_cases, count=count) for count in (2, 20, 200)},
}
ONLY_FOR_LONG_PARTS = {"cohort-2000", "cases-200"}


def made(name, data, folder):
    """The path of an input. A name that has no maker is one of the data's own files."""
    if name not in MAKERS:
        return data / name
    if not (folder / name).exists():
        draft = folder / "draft"  # so that an interrupted run leaves no half-made input
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        MAKERS[name](draft / name, data)
        (draft / name).rename(folder / name)
    return folder / name
