"""Saves a small model of each kind, and a scene, in the current format version. All shapes are generated.

FACERECON_DATA=../shared/data python Testing/make_fixtures.py

Run it once for each new version. The files of earlier versions are never made again.
"""

import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from shapes import lumpy
from slicer_host.application import Host

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.io.models.files import FORMAT_VERSION, write_model
from FaceReconstructionLib.registration.loop import Fit
from FaceReconstructionLib.training.head_learning import learn_head_model
from FaceReconstructionLib.training.people import People, Person
from FaceReconstructionLib.training.template.mesh import Template

HERE = Path(__file__).resolve().parent


def small_head_model():
    """Learnt from ten generated heads, and without the detector that is most of what remains."""
    starter, random = fr.load_model(), np.random.default_rng(0)
    few, people = starter.prior.shape.truncate(2), []
    for number, scores in enumerate(random.standard_normal((10, 2))):
        fit = Fit(Pose.identity(), scores, few.instance(scores))
        people.append(Person(str(number), "MR", 1, fit, fr.Attributes(weight=70 + 9 * scores[1])))
    prior = replace(starter.prior, edge_detector=None)
    model = learn_head_model(People(prior, Template(prior.anatomy, few.mean), tuple(people)))
    return replace(model, card={"text": starter.card["text"], "subjects": {"generated": 10}})


def main():
    out, scratch = HERE / "fixtures" / f"format-{FORMAT_VERSION}", Path(tempfile.mkdtemp())
    out.mkdir(parents=True)
    os.chdir(scratch)
    write_model(out / "head.frmodel", small_head_model())
    Path("people.csv").write_text(
        "id,age,kind\n" + "".join(f"s{n},{20 + n},{'ab'[n % 2]}\n" for n in range(12))
    )
    subjects = [fr.Specimen(f"s{n}", lumpy((n, 6 * (n % 2) + n % 3), 150)) for n in range(12)]
    study = fr.build(subjects, "study", attributes="people.csv")
    for name in ("model.frmodel", "study.frstudy"):
        shutil.copy(Path("study", name), out)

    host = Host(HERE.parent / "FaceReconstruction", scratch)
    from FaceReconstructionSlicer.scene.outputs import outputNode, putSurface, removeNode

    builder, prior = host.panel("ModelBuilding").logic, fr.load_model(out / "head.frmodel").prior
    shape = builder.setModes(builder.load(out / "study.frstudy"), [2])
    host.select("ModelBuilding").shapeSelector.setCurrentNode(shape)
    skull = putSurface(
        outputNode(None, "vtkMRMLModelNode", "Mean"), prior.anatomy.skull_surface(prior.shape.mean)
    )
    logic = host.panel("Reconstruction").logic
    face = logic.reconstruct(skull, model=out / "head.frmodel", weight=75).face
    removeNode(skull)
    host.select("Reconstruction").faceSelector.setCurrentNode(face)
    assert host.scene.WriteToMRB(str(scratch / "scene.mrb"))
    shutil.copy(scratch / "scene.mrb", out)
    known = {
        "shape_vertex": slicer.util.arrayFromModelPoints(shape)[0].tolist(),
        "scores": study.scores[0].tolist(),
        "face_vertex_at_62_kg": slicer.util.arrayFromModelPoints(logic.reshape(face, weight=62))[0].tolist(),
    }
    (out / "known.json").write_text(json.dumps(known, indent=1) + "\n")


if __name__ == "__main__":
    main()
