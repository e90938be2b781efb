"""Times the whole `facerecon fit` command beside ANTs SyN, and scores both skulls on the real pair.

    pip install antspyx    # it pins an older SciPy, so another environment may be easier: see --ants-python
    python Testing/benchmarks/against_ants.py DATA

ANTs registers the Colin 27 T1 to each head with its default SyN, and carries the atlas's skull across.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from FaceReconstructionLib.io.meshes import read_surface
from FaceReconstructionLib.io.volumes import read_volume
from FaceReconstructionLib.training.measures import SkullTruth

ANTS_JOB = """
import sys, ants
head, atlas, labels = map(ants.image_read, sys.argv[1:4])
warp = ants.registration(head, atlas, "SyN", outprefix=sys.argv[4])["fwdtransforms"]
skull = ants.apply_transforms(head, (labels == 2).clone("float"), warp)
ants.image_write(skull, sys.argv[4] + "skull.nii.gz")
"""
PAIR = "pairs/visible-male-t1.mha"
HEADS = ("mr/t1-adi.nii.gz", "mr/t1-pycortex.nii.gz", PAIR)


def measure(*command):
    """Seconds and peak gigabytes of a whole process."""
    start = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--ants-python", default=sys.executable, help="a Python that has antspyx")
    options = parser.parse_args()
    data = options.data
    atlas = data / "pairs/colin27-t1.nii.gz", data / "pairs/colin27-labels.nii.gz"
    with tempfile.TemporaryDirectory() as out:
        print("| Head | fit | ANTs SyN | Ratio |\n|---|---|---|---|")
        for head in HEADS:
            runs = [
                measure(sys.executable, "-m", "FaceReconstructionLib", "fit", data / head, "--out", out)
                for _ in range(3)
            ]
            ours, memory = statistics.median(runs)
            theirs, their_memory = measure(
                options.ants_python, "-c", ANTS_JOB, data / head, *atlas, f"{out}/ants-"
            )
            print(
                f"| {head} | {ours:.1f} s, {memory:.2f} GB "
                f"| {theirs:.0f} s, {their_memory:.2f} GB | {theirs / ours:.0f}x |"
            )
        truth = SkullTruth(read_volume(data / "pairs/visible-male-ct.nii.gz"), read_volume(data / PAIR))
        carried = read_volume(Path(out) / "ants-skull.nii.gz").sample(truth.grid.positions()) > 0.5
        fitted = read_surface(Path(out) / "skull.ply")
        print(f"\nSkull Dice on {PAIR}: fit {truth.dice_of(fitted):.2f}, ANTs {truth.dice(carried):.2f}")


if __name__ == "__main__":
    main()
