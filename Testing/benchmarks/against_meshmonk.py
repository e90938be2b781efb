"""Measures `build` and `landmark`, as whole commands, beside MeshMonk and trimesh's Amberg.

    pip install meshmonk trimesh rtree
    python Testing/benchmarks/against_meshmonk.py DATA [faces mice scans sex]

The peers start from the landmarks' similarity, and only their registration is timed.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import facerecon

sys.path.insert(0, str(Path(__file__).parents[1]))
from face_scan_points import SCANS, landmark_errors
from known_faces import KnownFaces, write_specimen

from FaceReconstructionLib import Landmarks, Specimen, Surface, load_model
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.cloud import search_tree
from FaceReconstructionLib.geometry.meshing.polydata import isosurface
from FaceReconstructionLib.geometry.procrustes import procrustes, similarity
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.imaging.scan import Scan
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.subject_folder import SubjectFolder
from FaceReconstructionLib.io.volumes.files import read_volume

TUNED_ON_MICE = 13  # in the order of their names


def started(template, scan):
    return similarity(template.landmarks.points, scan.landmarks.points)(template.surface.vertices)


def meshmonk(template, scan):
    import meshmonk

    own, theirs = (one.surface.triangles.astype(np.int32) for one in (template, scan))
    return meshmonk.pyramid_register(
        floating_features=meshmonk.features_from_vertices(started(template, scan), own),
        target_features=meshmonk.features_from_vertices(scan.surface.vertices, theirs),
        floating_faces=own,
        target_faces=theirs,
        rigid_params={"use_scaling": True},
    ).aligned_vertices


def amberg(template, scan):
    import trimesh

    source = trimesh.Trimesh(started(template, scan), template.surface.triangles, process=False)
    target = trimesh.Trimesh(scan.surface.vertices, scan.surface.triangles, process=False)
    marked = search_tree(template.surface.vertices).query(template.landmarks.points)[1]
    return trimesh.registration.nricp_amberg(source, target, marked, scan.landmarks.points)


def timed(register, template, scans):
    start = time.perf_counter()
    return [register(template, scan) for scan in scans], time.perf_counter() - start


def row(name, found, truths, seconds=None):
    error = np.mean([length(one - truth).mean() for one, truth in zip(found, truths, strict=False)])
    print(
        f"| {name} | {error:.3f} mm | {f'{seconds / len(found):.2f} s each' if seconds else ''} |", flush=True
    )


def faces(data, scratch):
    known = KnownFaces(data)
    for even in (False, True):
        print("\nSimulated faces,", "evenly remeshed" if even else "decimated")
        scans, truths = zip(*(known.scan(seed, even=even) for seed in range(100, 116)), strict=True)
        for specimen in (known.template, *scans):
            write_specimen(scratch / "faces", specimen)

        def built(name, *options, scans=scans, truths=truths):
            seconds = facerecon(
                "build", scratch / "faces", "--out", scratch, "--template", "template", "--fresh", *options
            )[0]
            row(
                name,
                [read_surface(scratch / f"corresponded/{scan.name}.ply").vertices for scan in scans],
                truths,
                seconds,
            )

        row("Similarity from the landmarks", [started(known.template, scan) for scan in scans], truths)
        built("build")
        found, seconds = timed(meshmonk, known.template, scans)
        row("MeshMonk", found, truths, seconds)
        if not even:
            found, seconds = timed(amberg, known.template, scans[:4])
            row("trimesh's Amberg, first 4", found, truths, seconds)
            for options in ("--grow 1", "--method distance-map", "--method hutton"):
                built(f"build {options}", *options.split())
            for scan in scans:
                (scratch / f"faces/{scan.name}.mrk.json").unlink()
            built("build, landmarks on the template only")


def mice(data, scratch):
    folder = data / "surfaces/mouse-skulls"
    template, *scans = SubjectFolder(folder)
    on = closest_points(template.surface, template.landmarks.points)
    mesh, marks = (folder / f"{template.name}{suffix}" for suffix in (".ply", ".mrk.json"))
    untuned = scans[TUNED_ON_MICE - 1 :]

    def rows(name, found, seconds=None):
        row(f"{name}, all {len(found)}", found, [scan.landmarks.points for scan in scans], seconds)
        row(f"{name}, untuned", found[-len(untuned) :], [scan.landmarks.points for scan in untuned])

    print("\nLandmarks carried from the first mouse")
    rows(
        "Similarity from all the true landmarks", [on.interpolate(started(template, scan)) for scan in scans]
    )
    found, seconds = [], 0
    for scan in scans:
        options = "--out", scratch / "found.mrk.json", "--template", mesh, "--template-landmarks", marks
        seconds += facerecon("landmark", folder / f"{scan.name}.ply", *options)[0]
        found.append(read_landmarks(scratch / "found.mrk.json").points)
    rows("landmark", found, seconds)
    (scratch / "mice").mkdir()
    for path in (marks, *folder.glob("*.ply")):
        shutil.copy(path, scratch / "mice")
    for options in ("", "--grow 1", "--method distance-map"):
        seconds = facerecon("build", scratch / "mice", "--out", scratch, "--fresh", *options.split())[0]
        rows(
            f"build {options}",
            [read_landmarks(scratch / f"landmarks/{s.name}.mrk.json").points for s in scans],
            seconds,
        )
    found, seconds = timed(meshmonk, template, untuned)
    row(
        "MeshMonk, untuned",
        list(map(on.interpolate, found)),
        [scan.landmarks.points for scan in untuned],
        seconds,
    )


def scans(data, scratch):
    print("\nAutomatic landmarks on real faces")
    prior, everything = load_model().prior, []
    mean = prior.anatomy.landmarks(prior.shape.mean)
    for name in SCANS:
        mesh = data / "surfaces/face-scans" / name
        seconds = facerecon("landmark", mesh, "--out", scratch / "found.mrk.json")[0]
        found = read_landmarks(scratch / "found.mrk.json")
        errors, own = landmark_errors(mesh, found), np.array([mean[name] for name in found.names])
        rigid = landmark_errors(mesh, Landmarks(found.names, procrustes(own, found.points)(own)))
        everything += errors.values()
        print(
            f"| {name} | {np.mean([*errors.values()]):.2f} mm | mean face "
            f"{np.mean([*rigid.values()]):.2f} mm | {seconds:.1f} s |"
        )
    print(f"| All {len(everything)} points | {np.mean(everything):.2f} mm |")


def sex(data, scratch):
    """Raw outer isosurfaces under ICT's mean face: the starter model, which learnt from them, has no part."""
    print("\nSex from the MR cohort's faces")
    template = KnownFaces(data).template
    face = Surface(
        template.surface.vertices, template.surface.triangles[(template.surface.triangles < 6706).all(axis=1)]
    )
    write_specimen(scratch / "mr", Specimen("template", face.compacted(), template.landmarks))
    for path in sorted((data / "mr-cohort").glob("*.nii.gz")):
        scan = Scan.of(read_volume(path))
        skin = isosurface(scan.image, float(np.nanmedian(scan.image.sample(scan.skin.points))))
        outer = scan.skin.tree.query(skin.cloud.features)[0] < 4
        skin = Surface(skin.vertices, skin.triangles[outer[skin.triangles].all(axis=1)]).compacted()
        write_specimen(scratch / "mr", Specimen(path.name.removesuffix(".nii.gz"), skin))
    seconds = facerecon(
        "build", scratch / "mr", "--out", scratch, "--attributes", data / "mr-cohort/attributes.csv"
    )[0]
    print(json.loads((scratch / "result.json").read_text())["groups"], f"{seconds:.0f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faces, mice, scans, sex)}
    for part in sys.argv[2:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(sys.argv[1]), Path(folder))
