"""Times each command, as a whole process, on usual and on large inputs.

python Testing/benchmarks/commands.py DATA
"""

import statistics
import sys
import tempfile
from pathlib import Path

from against_ants import measure

MAKE_LARGE = """
import sys
from pathlib import Path
from FaceReconstructionLib.fitting.bone_points import threshold_surface
from FaceReconstructionLib.io.mesh_writers import write_ply
from FaceReconstructionLib.io.volumes import read_volume, write_volume
data, out = map(Path, sys.argv[1:])
fine = read_volume(data / "mr/t1-adi.nii.gz").binned(0).refined(0.5)
write_volume(out / "t1-0.5mm.nrrd", fine.holding(fine.voxels.astype("int16")))
ct = read_volume(data / "ct/visible-female.nii.gz").binned(0).refined(0.65)
write_ply(out / "skull-large.ply", threshold_surface(ct))
"""


def main(data):
    with tempfile.TemporaryDirectory() as name:
        out = Path(name)
        measure(sys.executable, "-c", MAKE_LARGE, data, out)  # elsewhere, as children inherit our peak memory
        print("| Command | Seconds | GB |\n|---|---|---|")
        for command, *inputs in (
            ("fit", out / "t1-0.5mm.nrrd"),
            ("fit", data / "ct/visible-female.nii.gz"),
            ("reconstruct", data / "surfaces/dry-cranium.ply"),
            ("reconstruct", data / "ct/visible-female.nii.gz"),
            ("reconstruct", out / "skull-large.ply"),
            ("demo",),
        ):
            line = sys.executable, "-m", "FaceReconstructionLib", command, *inputs, "--out", out / "results"
            seconds, memory = statistics.median(measure(*line) for _ in range(3))
            print(f"| {command} {' '.join(path.name for path in inputs)} | {seconds:.1f} | {memory:.2f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
