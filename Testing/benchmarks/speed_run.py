"""One run of `speed.py`: its inputs, its timed commands and its tables."""

import json
import math
import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from measuring import FACERECON, Cost, measure
from speed_inputs import LARGE_T1, SMALL_T1, T1, made

import FaceReconstructionLib as fr
from FaceReconstructionLib.io.volumes.segmentations import read_segmentation, write_segmentation
from FaceReconstructionLib.segmentation.labels import Label
from FaceReconstructionLib.threads import core_count

ROOT = Path(__file__).resolve().parents[2]
_LONGEST_COMMAND_S = 1800
_SMALLEST = {
    **dict.fromkeys((T1, LARGE_T1, "t1.nii.gz", "t1-tenfold.nii.gz"), SMALL_T1),
    "ct-0.5mm.nii.gz": "ct-1mm.nii.gz",
    "ct-0.5mm.dcm": "ct-1mm.dcm",
    "skull-2M.ply": "skull-200k.ply",
    "face-250k.ply": "face-25k.ply",
    "cohort-100": "cohort-10",
    "cohort-2000": "cohort-10",
    "study-1000.frstudy": "study-100.frstudy",
    "cases-20": "cases-2",
    "cases-200": "cases-2",
}


def duration(seconds):
    if math.isnan(seconds):
        return "failed"
    if seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 20 else 0}f} s"


def memory(cost):
    return "failed" if math.isnan(cost.gigabytes) else f"{cost.gigabytes:.2f} GB"


def times(ratio):
    return "failed" if math.isnan(ratio) else f"{ratio:.{2 if ratio < 3 else 1}f}x"


def typical(costs):
    """The median time and the highest peak. One failure fails them all."""
    if any(math.isnan(cost.seconds) for cost in costs):
        return Cost()
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs))


class Run:
    def __init__(self, options):
        self.options, self.data, self.scratch = options, options.data.resolve(), options.scratch.resolve()
        self.start, self.outputs = time.monotonic(), self.scratch / "outputs"
        self.cores = core_count()
        self._samples, self._folders, self._sessions = {}, {}, {}
        shutil.rmtree(self.outputs, ignore_errors=True)
        self.outputs.mkdir(parents=True)

    def input(self, name):
        return made(_SMALLEST.get(name, name) if self.options.trial else name, self.data, self.scratch)

    def seconds_left(self):
        return 60 * self.options.minutes - (time.monotonic() - self.start)

    def say(self, line=""):
        print(line, flush=True)
        with (self.scratch / "results.md").open("a", encoding="utf-8") as results:
            print(line, file=results)

    def table(self, title, *headings):
        self.say(f"\n### {title}\n")
        self.row(*headings)
        self.say("|---" * len(headings) + "|")

    def row(self, *cells):
        self.say(f"| {' | '.join(cells)} |")

    def program(self, *command, checkout=ROOT, limit=_LONGEST_COMMAND_S):
        """One that fails is reported, and costs NaN."""
        env = dict(os.environ)
        if not self.options.trial:  # on all cores, whatever this shell says
            env = {name: value for name, value in env.items() if not name.endswith("_THREADS")}
        try:
            return measure(*command, env=env | {"PYTHONPATH": str(checkout)}, limit=limit)
        except RuntimeError as error:
            print("Failed:", *command, error, sep="\n", file=sys.stderr, flush=True)
            return Cost()

    def folder(self, *arguments, checkout=ROOT):
        """Where that command writes."""
        return self._folders.setdefault((checkout, *arguments), self.outputs / str(len(self._folders)))

    def sample(self, *arguments, checkout=ROOT):
        """Runs a command once more, into an empty folder."""
        out = self.folder(*arguments, checkout=checkout)
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        target = out / "found.mrk.json" if arguments[0] == "landmark" else out
        cost = self.program(*FACERECON, *arguments, "--out", target, checkout=checkout)
        self._samples.setdefault((checkout, *arguments), []).append(cost)

    def repeats(self, wanted):
        return 1 if self.options.trial else wanted

    def command(self, *arguments, repeats=1, checkout=ROOT):
        """The cost of a command with an `--out`. Runs that were made for another table count too."""
        for _ in range(self.repeats(repeats) - len(self._samples.get((checkout, *arguments), []))):
            self.sample(*arguments, checkout=checkout)
        return typical(self._samples[checkout, *arguments])

    def result(self, *arguments):
        """The folder that a command has written."""
        self.command(*arguments)
        return self.folder(*arguments)

    def on_edited_fit(self, scan, command, *arguments, repeats=1):
        """The cost of `export` or `measure`, each time on a new copy of a fit with a hole in its labels."""
        edited, costs = self.outputs / "edited", []
        for _ in range(self.repeats(repeats)):
            shutil.rmtree(edited, ignore_errors=True)
            shutil.copytree(self.result("fit", scan), edited)
            _cut_hole(edited / "segmentation.seg.nrrd")
            costs.append(self.program(*FACERECON, command, edited, *arguments))
        return typical(costs)

    def correction(self, scan):
        """A file of one point, a little off the top of the fitted skull."""
        first = self.result("fit", scan)
        vertices, path = fr.read_surface(first / "skull.ply").vertices, first.with_suffix(".mrk.json")
        fr.write_landmarks(path, fr.Landmarks(("bone",), vertices[[vertices[:, 2].argmax()]] - [0, 0, 1.5]))
        return path

    def refit(self, scan, repeats=1):
        options = "--previous", self.result("fit", scan), "--bone-points", self.correction(scan)
        return self.command("fit", scan, *options, repeats=repeats)

    def calls(self, interface, *arguments):
        """The seconds of each call in a session of `speed_calls.py`, by name."""
        python = self.options.slicer_python if interface == "slicer" else sys.executable
        command = python, Path(__file__).with_name("speed_calls.py"), interface, *arguments
        if command not in self._sessions:
            found = re.search(r"^\{.*\}$", self.program(*command).printed, re.MULTILINE)
            self._sessions[command] = json.loads(found[0]) if found else {}
        return self._sessions[command]


def _cut_hole(path):
    saved = read_segmentation(path)
    voxels = saved.layers[0].voxels.copy()
    bone = np.argwhere(voxels[::4, ::4, ::4] == Label.CRANIUM) * 4
    box = voxels[tuple(slice(max(at - 4, 0), at + 4) for at in bone[len(bone) // 2])]
    box[box == Label.CRANIUM] = Label.SOFT_TISSUE
    write_segmentation(path, saved.layers[0].holding(voxels), saved.segments)
