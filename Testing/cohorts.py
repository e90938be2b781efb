"""Generated landmarks with a table, for the statistics."""

import numpy as np
from shapes import random_pose

from FaceReconstructionLib import Landmarks, Specimen, build
from FaceReconstructionLib.io.tables.spreadsheets import write_table

_HALF = np.random.default_rng(0).normal([25, 0, 0], [8, 30, 45], (6, 3))
BASE = np.vstack([_HALF, _HALF * [-1, 1, 1]])  # the second six mirror the first
NAMES = tuple("abcdefghijkl")


def landmarks(offsets, seed=0):
    return Landmarks(NAMES, random_pose(seed)(BASE + offsets))


def study_of(folder, offsets, columns, **options):
    """Built from `BASE` plus each of the offsets (s, 12, 3). Its files are in the folder's `out`."""
    ids = [f"s{index}" for index in range(len(offsets))]
    write_table(folder / "table.csv", [["id", *columns], *zip(ids, *columns.values(), strict=True)])
    subjects = [Specimen(name, None, landmarks(offsets[index], index)) for index, name in enumerate(ids)]
    return build(subjects, folder / "out", attributes=folder / "table.csv", **options)


def rows_of(path):
    heading, *rows = (line.split(",") for line in path.read_text().splitlines())
    return [dict(zip(heading, row, strict=True)) for row in rows]


def assert_level(p_values):
    """One in twenty is significant, and the mean is a half, each within three standard errors."""
    p_values, count = np.array(p_values), len(p_values)
    assert abs(np.mean(p_values <= 0.05) - 0.05) < 3 * np.sqrt(0.05 * 0.95 / count)
    assert abs(p_values.mean() - 0.5) < 3 * np.sqrt(1 / 12 / count)
