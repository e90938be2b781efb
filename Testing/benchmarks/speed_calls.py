"""One user's session with the library, the Slicer modules or MeshMonk. It prints each call's seconds as JSON.

The library's calls have their input in memory and, where they can, save nothing. A module's go from nodes
to nodes, and its first includes the start of the child process.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import FaceReconstructionLib as fr

SECONDS = {}


def timed(name, work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    SECONDS[name] = time.perf_counter() - start
    return result


def timed_each(name, work, values):
    """Keeps the median."""
    taken = []
    for value in values:
        timed(name, work, value)
        taken.append(SECONDS[name])
    SECONDS[name] = statistics.median(taken)


class Library:
    def __init__(self, scratch):
        self.scratch = scratch

    def fit(self, path):
        def labelled(fit, volume, model):
            result = fit(volume, model=model)
            return result, result.measurements  # the labels are made when they are first needed

        return timed("fit", labelled, fr.fit, fr.read_volume(path), fr.load_model())[0]

    def scan(self, path, correction, kinds):
        first, points = self.fit(path), fr.read_landmarks(correction)
        timed("refit", lambda: fr.fit(first.volume, previous=first, bone_points=points).measurements)
        first.save(self.scratch)
        timed("measure", fr.measure, self.scratch, model=first.model)
        timed("export", fr.export, self.scratch, kinds, scan=first.volume, model=first.model)

    def skull(self, path):
        skull, model, reconstruct = fr.read_surface(path), fr.load_model(), fr.reconstruct
        timed("reconstruct", lambda: reconstruct(skull, model=model).portrait)
        timed("landmark", fr.landmark, skull, model=model)

    def face(self, path, built):
        face, model = fr.read_surface(path), fr.load_model()
        timed("skull", fr.skull, face, model=model)
        timed("landmark", fr.landmark, face, model=model)
        timed("apply", fr.apply, face, model=fr.read_surface_model(built))

    def study(self, folder, study, formula):
        timed("build", fr.build, folder, template="template")
        timed("statistics", fr.build, fr.read_study(study), formula=formula)

    def train(self, faces):
        timed("train", fr.train, self.scratch, faces=faces)


class Slicer:
    def __init__(self, scratch):
        from slicer_host.application import Host

        self.scratch, self.host = scratch, Host(Path(__file__).parents[2] / "FaceReconstruction", scratch)
        from FaceReconstructionSlicer.scene import outputs

        self.outputs = outputs

    def _logic(self, module):
        return self.host.panel(module).logic

    def _node(self, kind):
        return self.outputs.outputNode(None, f"vtkMRML{kind}Node", kind)

    def _model(self, path):
        return self.outputs.putSurface(self._node("Model"), fr.read_surface(path))

    def _landmark(self, node, kind):
        self._logic("Landmarking").start(node, kind)
        timed("landmark", self._logic("Landmarking").auto)
        self._logic("Landmarking").stop()

    def fit(self, path):
        volume = self.outputs.putVolume(self._node("ScalarVolume"), fr.read_volume(path))
        return volume, timed("fit", self._logic("MRIFitting").fit, volume)

    def scan(self, path, correction, kinds):
        logic, (volume, first) = self._logic("MRIFitting"), self.fit(path)
        points = self.outputs.putLandmarks(self._node("MarkupsFiducial"), fr.read_landmarks(correction))
        second = timed("refit", logic.fit, volume, *first, bonePoints=points, refit=True)
        timed("measure", logic.measure, second.segmentation)
        timed("export", logic.exportTo, second.segmentation, kinds.split(","))

    def skull(self, path):
        skull, ui = self._model(path), self.host.select("Reconstruction")
        ui.inputSelector.setCurrentNode(skull)
        timed("reconstruct", self.host.click, ui.reconstructButton)
        if not self._logic("Reconstruction").canReshape(ui.faceSelector.currentNode()):
            raise RuntimeError("The button made no face.")
        timed_each("weight slider", lambda kg: setattr(ui.weightSlider, "value", kg), range(60, 90))
        self._landmark(skull, "skull")

    def face(self, path, built):
        face, builder = self._model(path), self._logic("ModelBuilding")
        timed("skull", self._logic("Reconstruction").skullFromFace, face)
        self._landmark(face, "face")
        timed("apply", builder.fitTo, builder.load(built), face)

    def study(self, folder, study, formula):
        builder = self._logic("ModelBuilding")
        timed("build", builder.build, folder, template="template")
        shape = timed("statistics", builder.reanalyse, builder.load(study), formula=formula)
        ui = self.host.select("ModelBuilding")
        ui.shapeSelector.setCurrentNode(shape)
        timed_each("mode slider", lambda step: setattr(ui.mode0Slider, "value", step / 10), range(-20, 20))

    def train(self, faces):
        timed("train", self._logic("ModelBuilding").train, self.scratch / "trained", faces=faces)

    def cases(self, folder):
        logic = self._logic("MRIFitting")
        timed_each("open", lambda case: logic.openCase(folder, case.name), logic.casesIn(folder))


class MeshMonk:
    def __init__(self, scratch):
        pass

    def register(self, folder, template, *names):
        from against_meshmonk import meshmonk

        from FaceReconstructionLib.io.subject_folder import SubjectFolder

        subjects = {one.name: one for one in SubjectFolder(Path(folder))}
        timed_each("register", lambda name: meshmonk(subjects[template], subjects[name]), names)


INTERFACES = {"library": Library, "slicer": Slicer, "meshmonk": MeshMonk}

if __name__ == "__main__":
    interface, session, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        getattr(INTERFACES[interface](Path(scratch)), session)(*arguments)
    print(f"\n{json.dumps(SECONDS)}", flush=True)
