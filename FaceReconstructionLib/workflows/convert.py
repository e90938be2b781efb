"""`facerecon convert`: a mesh, a landmark file or a shape model in another format."""

from pathlib import Path

from ..errors import InputError
from ..geometry.landmarks import Origin
from ..io.landmarks.files import check_landmark_name, read_landmarks, write_landmarks
from ..io.meshes.reading import MESH_SUFFIXES, read_surface
from ..io.meshes.writing import LOSES_ORDER, check_mesh_name, write_surface
from ..io.models.files import read_surface_model, write_surface_model
from ..io.models.statismo import FOREIGN_SUFFIXES
from ..io.output import check_destination, replacing
from ..progress import Progress, silent
from ..verdict import Verdict
from .results.summary import PathLike


def convert(source: PathLike, out: PathLike, *, progress: Progress = silent) -> Verdict:
    """Each name's ending says its format. The warnings say what the new one could not hold."""
    source, out = Path(source), Path(out)
    kind, wanted = source.suffix.lower(), out.suffix.lower()
    check_destination(out.parent, [out.name], [source])
    if kind in (".frmodel", *FOREIGN_SUFFIXES) or source.name.lower().endswith(".h5.json"):
        if wanted not in (".frmodel", ".h5"):
            raise InputError(f"{out} must end in .frmodel or .h5.")
        model = read_surface_model(source)
        write_surface_model(out, model)
        has_more = bool(model.landmarks.names or model.trends or model.contrast)
        losses = ["statismo's layout has no place for landmarks, attributes or groups."] * (
            has_more and wanted == ".h5"
        )
    elif kind in MESH_SUFFIXES:
        check_mesh_name(out)
        surface = read_surface(source)
        with replacing(out) as draft:
            write_surface(draft, surface)
        losses = [LOSES_ORDER] * (wanted == ".stl")
    else:
        check_landmark_name(out)
        landmarks = read_landmarks(source)
        with replacing(out) as draft:
            write_landmarks(draft, landmarks)
        estimated = ", and writes estimated ones as missing" * (Origin.ESTIMATED in landmarks.origins)
        losses = [f"TPS keeps the order of the points but not their names{estimated}."] * (wanted == ".tps")
    progress(1.0, "Done")
    return Verdict().noting(losses)
