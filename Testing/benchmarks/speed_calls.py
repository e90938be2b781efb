"""One timed call of the library or of a Slicer module, in a process of its own. It prints its seconds.

The library's time has its input in memory and, where it can, saves nothing. A module's is node to node.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import FaceReconstructionLib as fr
from FaceReconstructionLib.io.landmarks.files import read_landmarks
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.volumes.files import read_volume


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def read(path):
    return read_surface(path) if path.suffix in (".ply", ".obj") else read_volume(path)


def library(feature, path, built=None):
    if feature == "train":
        train = fr.train
        return timed(lambda: train(tempfile.mkdtemp(dir=built.parent), faces=path))
    if feature == "measure":
        measure = fr.measure
        return timed(lambda: measure(path.with_name("first")))
    if feature == "build":
        build = fr.build
        return timed(lambda: build(path, template="template"))
    given, model, work = (
        read(path),
        fr.read_surface_model(built) if built else fr.load_model(),
        getattr(fr, feature.replace("refit", "fit")),
    )
    if feature != "refit":
        return timed(lambda: work(given, model=model).verdict)
    first, points = work(given, model=model), read_landmarks(path.with_name("correction.mrk.json")).points
    return timed(lambda: work(given, previous=first, bone_points=points).verdict)


def module(feature, path, built=None):
    from slicer_host.application import Host

    host = Host(Path(__file__).parents[2] / "FaceReconstruction", Path(tempfile.mkdtemp()))
    from FaceReconstructionSlicer.scene.outputs import outputNode, putLandmarks, putSurface, putVolume

    def logic(name):
        return host.panel(name).logic

    def frames(slider, values):
        return statistics.median(
            timed(lambda value=value: setattr(slider, "value", value)) for value in values
        )

    if feature in ("build", "mode slider"):
        if feature == "build":
            return timed(lambda: logic("ModelBuilding").build(path, template="template"))
        ui = host.select("ModelBuilding")
        ui.shapeSelector.setCurrentNode(logic("ModelBuilding").load(path))
        return frames(ui.mode0Slider, [step / 10 for step in range(-20, 20)])
    if feature == "train":
        return timed(lambda: logic("ModelBuilding").train(tempfile.mkdtemp(dir=built.parent), faces=path))
    if feature == "open cases":
        fitting = logic("MRIFitting")
        names = [case.name for case in fitting.casesIn(path)]
        return statistics.median(timed(lambda name=name: fitting.openCase(path, name)) for name in names)
    given = read(path)
    kind, put = ("ScalarVolume", putVolume) if isinstance(given, fr.Volume) else ("Model", putSurface)
    node = put(outputNode(None, f"vtkMRML{kind}Node", "Input"), given)
    if feature == "refit":
        points = putLandmarks(
            outputNode(None, "vtkMRMLMarkupsFiducialNode", "Bone"),
            read_landmarks(path.with_name("correction.mrk.json")),
        )
        first = logic("MRIFitting").fit(node)
        return timed(lambda: logic("MRIFitting").fit(node, *first, bonePoints=points, refit=True))
    if feature == "measure":
        first = logic("MRIFitting").fit(node)
        return timed(lambda: logic("MRIFitting").measure(first.segmentation))
    if feature == "apply":
        shape = logic("ModelBuilding").load(built)
        return timed(lambda: logic("ModelBuilding").fitTo(shape, node))
    if feature == "attribute slider":
        ui = host.select("Reconstruction")
        ui.inputSelector.setCurrentNode(node)
        host.click(ui.reconstructButton)
        return frames(ui.weightSlider, range(50, 110))
    if feature == "landmark":
        logic("Landmarking").start(node, "skull" if "skull" in path.name else "face")
    name, method = {
        "fit": ("MRIFitting", "fit"),
        "reconstruct": ("Reconstruction", "reconstruct"),
        "skull": ("Reconstruction", "skullFromFace"),
        "landmark": ("Landmarking", "auto"),
    }[feature]
    work = getattr(logic(name), method)
    return timed(lambda: work(*[node] * (feature != "landmark")))


if __name__ == "__main__":
    print({"library": library, "module": module}[sys.argv[1]](sys.argv[2], *map(Path, sys.argv[3:])))
