"""Times each feature through the library, the command line and its Slicer module, and then the peers.

    pip install ".[test,slicer-test]" meshmonk antspyx
    python Testing/benchmarks/speed.py DATA SCRATCH [features peers batch subjects]

SCRATCH keeps the inputs that are made from DATA. antspyx pins an older SciPy: see --ants-python.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import facerecon, measure

sys.path.insert(0, str(Path(__file__).parents[1]))
from against_meshmonk import meshmonk, row, timed
from known_faces import KnownFaces
from speed_inputs import FACE_SEEDS, T1, make_inputs

from FaceReconstructionLib.evaluation.metrics import SkullTruth
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.subject_folder import SubjectFolder
from FaceReconstructionLib.io.volumes.files import read_volume

# The Colin 27 T1 is registered to the head with the default SyN, and its skull is carried across.
ANTS_JOB = """
import sys, ants
head, atlas, labels = map(ants.image_read, sys.argv[1:4])
warp = ants.registration(head, atlas, "SyN", outprefix=sys.argv[4])["fwdtransforms"]
skull = ants.apply_transforms(head, (labels == 2).clone("float"), warp)
ants.image_write(skull, sys.argv[4] + "skull.nii.gz")
"""
PAIR = "pairs/visible-male-t1.mha"


def cell(seconds, memory):
    return (
        f"{seconds * 1000:.0f} ms, {memory:.1f} GB" if seconds < 0.1 else f"{seconds:.2f} s, {memory:.1f} GB"
    )


def call(interface, feature, *paths):
    _, memory, seconds = measure(
        sys.executable, Path(__file__).with_name("speed_calls.py"), interface, feature, *paths
    )
    return cell(float(seconds), memory)


def typical(*arguments):
    return statistics.median(facerecon(*arguments) for _ in range(3))


def features(data, scratch, options):
    print("| Feature | Input | Library | Command | Slicer |")
    cts, out = data / "ct", scratch / "out"
    for feature, paths in {
        "fit": [
            data / "mr-cohort/IXI013.nii.gz",
            scratch / "t1-1mm.nrrd",
            scratch / "t1-0.5mm.nrrd",
            cts / "invesalius.nii.gz",
        ],
        "refit": [scratch / "t1-1mm.nrrd"],
        "reconstruct": [
            min((data / "ct-cohort").glob("*.nii.gz")),
            cts / "invesalius.nii.gz",
            scratch / "skull-200k.ply",
            scratch / "skull-2M.ply",
        ],
        "skull": [scratch / "faces/face0100.ply", scratch / "face-large.ply"],
        "landmark": [scratch / "faces/face0100.ply", scratch / "face-large.ply", scratch / "skull-2M.ply"],
        "build": [scratch / "faces"],
    }.items():
        more = {
            "refit": ["--previous", scratch / "first", "--bone-points", scratch / "correction.mrk.json"],
            "build": ["--template", "template", "--fresh"],
        }.get(feature, [])
        for path in paths:
            target = out / ("found.mrk.json" if feature == "landmark" else feature)
            command = cell(*typical(feature.replace("refit", "fit"), path, *more, "--out", target))
            print(
                f"| {feature} | {path.name} | {call('library', feature, path)} | {command} | "
                f"{call('module', feature, path)} |",
                flush=True,
            )
    model, faces = out / "build/model.frmodel", scratch / "faces"
    for feature, path, command in (
        ("measure", scratch / "t1-1mm.nrrd", typical("measure", scratch / "first")),
        *(
            ("apply", face, typical("apply", face, "--model", model, "--out", out / "apply"))
            for face in (faces / "face0100.ply", scratch / "face-large.ply")
        ),
        ("train", faces, facerecon("train", "--faces", faces, "--out", tempfile.mkdtemp(dir=out))),
    ):
        times = call("library", feature, path, model), cell(*command), call("module", feature, path, model)
        print(f"| {feature} | {path.name} |", " | ".join(times), "|", flush=True)
    for feature, path in (
        ("attribute slider", scratch / "first/skull.ply"),
        ("mode slider", out / "build/study.frstudy"),
    ):
        print(f"| {feature} | | | | {call('module', feature, path)} |", flush=True)
    print(f"| --help | | | {cell(*typical('--help'))} | |")


def peers(data, scratch, options):
    out, atlas = scratch / "out", (data / "pairs/colin27-t1.nii.gz", data / "pairs/colin27-labels.nii.gz")
    for head in ("mr/t1-adi.nii.gz", T1, PAIR):
        ours = typical("fit", data / head, "--out", out)
        theirs = measure(options.ants_python, "-c", ANTS_JOB, data / head, *atlas, out / "ants-")[:2]
        print(
            f"| {head} | fit {cell(*ours)} | ANTs {cell(*theirs)} | {theirs[0] / ours[0]:.0f}x |", flush=True
        )
    truth = SkullTruth(read_volume(data / "pairs/visible-male-ct.nii.gz"), read_volume(data / PAIR))
    print(
        "| ANTs' Dice on the pair | "
        f"{truth.dice(read_volume(out / 'ants-skull.nii.gz').sample(truth.grid.positions()) > 0.5):.2f} |"
    )

    known, (*scans, template) = KnownFaces(data), SubjectFolder(scratch / "faces")
    truths = [known.truth(seed) for seed in FACE_SEEDS]
    seconds = facerecon("build", scratch / "faces", "--template", "template", "--fresh", "--out", out)[0]
    row(
        "Faces, build",
        [read_surface(out / f"corresponded/{scan.name}.ply").vertices for scan in scans],
        truths,
        seconds,
    )
    found, seconds = timed(meshmonk, template, scans)
    row("Faces, MeshMonk", found, truths, seconds)

    folder = data / "surfaces/mouse-skulls"
    template, *_, first, second, third = SubjectFolder(folder)
    mice, found, seconds = (first, second, third), [], 0
    for mouse in mice:
        given = (
            "--template",
            folder / f"{template.name}.ply",
            "--template-landmarks",
            folder / f"{template.name}.mrk.json",
        )
        seconds += facerecon(
            "landmark", folder / f"{mouse.name}.ply", *given, "--out", out / "found.mrk.json"
        )[0]
        found.append(read_landmarks(out / "found.mrk.json").points)
    truths = np.array([mouse.landmarks.points for mouse in mice])
    row("Mice, landmark", found, truths, seconds)
    found, seconds = timed(meshmonk, template, mice)
    row(
        "Mice, MeshMonk",
        list(map(closest_points(template.surface, template.landmarks.points).interpolate, found)),
        truths,
        seconds,
    )


def batch(data, scratch, options):
    for count, workers in ((20, 1), (20, 2), (200, 2)):
        out = scratch / "batch"
        shutil.rmtree(out, ignore_errors=True)
        done = facerecon("batch", scratch / f"cases-{count}", "--workers", workers, "--out", out)
        opening = call("module", "open cases", out) if workers > 1 else ""
        print(
            f"| batch of {count}, {workers} workers | {cell(*done)} | opening each in Slicer: {opening} |",
            flush=True,
        )
    print(f"| the same again | {cell(*facerecon('batch', scratch / 'cases-200', '--out', out))} |")


def subjects(data, scratch, options):
    for count in ("200", "2000"):
        done = facerecon(
            "build", scratch / count, "--template", "template", "--fresh", "--out", scratch / "many"
        )
        print(f"| build of {count} | {cell(*done)} |", flush=True)


def main():
    parts = {part.__name__: part for part in (features, peers, batch, subjects)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--ants-python", default=sys.executable, help="a Python that has antspyx")
    options = parser.parse_args()
    data, scratch = options.data.resolve(), options.scratch.resolve()
    if not (scratch / "made").exists():
        scratch.mkdir(exist_ok=True)
        make_inputs(data, scratch)
    for part in options.parts:
        parts[part](data, scratch, options)


if __name__ == "__main__":
    main()
