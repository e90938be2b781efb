"""`facerecon landmark`: named points on a face, a skull or, from a template, any anatomy."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError, check_type
from ..geometry.landmarks import Landmarks, Origin
from ..geometry.specimen import Specimen
from ..geometry.surface import Surface
from ..geometry.units import landmarks_in_millimetres
from ..geometry.vectors import Array
from ..io.landmarks.files import check_landmark_name, read_image_points, read_landmarks, write_landmarks
from ..io.meshes.reading import as_surface, is_tagged_ras, read_texture
from ..io.models.files import is_surface_model, read_surface_model
from ..io.output import announcements, check_output_file, claims_file, saving
from ..landmarking.automatic import LandmarkResult, landmarks_from_head, landmarks_from_template
from ..models.surface_model import SurfaceModel
from ..parameters import public
from ..progress import Progress, silent
from ..threads import one_blas_thread
from ..verdict import Quality
from .results.summary import ModelLike, PathLike, as_path, load_model


@public
@claims_file
@one_blas_thread
def landmark(
    surface: Surface | PathLike,
    out: PathLike | None = None,
    *,
    template: Surface | PathLike | None = None,
    template_landmarks: Landmarks | PathLike | None = None,
    points: Landmarks | PathLike | None = None,
    texture_points: Mapping[str, Array] | PathLike | None = None,
    kind: str | None = None,
    units: str | None = None,
    model: ModelLike | SurfaceModel = None,
    progress: Progress = silent,
) -> LandmarkResult:
    """Place named points on a human face or skull or, from a template, on any anatomy.

    Args:
        surface: A mesh, or its path. It may be in any pose, with a hat, hair or a body.
        out: A landmark file, such as NAME.mrk.json. Nothing is written without it, or if the result failed.
        template: A mesh of the same anatomy, or its path, in place of the head model.
        template_landmarks: The points on that template, or their path.
        points: Points that you placed, or their path. They stay where they are, and guide the rest.
        texture_points: The same on an OBJ's image: (x, y) by name, in pixels from the top left corner, or
            the path of a table of them.
        kind: "face" or "skull". By default it is found out.
        units: Those of the meshes, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        model: A head model, or a built model with landmarks, or its file. By default the starter model.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The points and a verdict, whose quality is "failed" if the anatomy was not found.

    Raises:
        InputError: An input cannot be read or is of the wrong type, the mesh is not of a head's size, or
            given points are off the surface.
        FaceReconstructionError: Nothing on the surface is like the template.

    Example:
        ```python
        fr.landmark("face.obj", "face.mrk.json").landmarks["skin_nasion"]
        ```
    """
    check_type(surface, Surface | PathLike, "surface", "a Surface or a path")
    check_type(template, Surface | PathLike | None, "template", "a Surface or a path")
    for name, marks in (("template_landmarks", template_landmarks), ("points", points)):
        check_type(marks, Landmarks | PathLike | None, name, "Landmarks or a path")
    check_type(model, ModelLike | SurfaceModel, "model", "a head model, a SurfaceModel or a path")
    check_type(texture_points, Mapping | PathLike | None, "texture_points", "pixels by name, or a path")
    if (template is None) != (template_landmarks is None):
        raise InputError("A template needs both its mesh and its landmarks.")
    if template is not None and model is not None:
        raise InputError("Give a template or a model, but not both.")
    if out is not None:
        check_landmark_name(Path(out))
        inputs = (surface, template, template_landmarks, points, texture_points)
        check_output_file(Path(out), inputs)
    progress(0.0, "Reading")
    target = as_specimen("the surface", surface, points, units)
    if texture_points is not None:
        target = Specimen(
            target.name,
            target.surface,
            _joined(target.landmarks, _on_texture(surface, texture_points, units)),
        )
    if isinstance(model, str | Path) and is_surface_model(Path(model)):
        model = read_surface_model(model)
    if template is not None:
        result = landmarks_from_template(
            target, as_specimen("the template", template, template_landmarks, units), None, progress
        )
    elif isinstance(model, SurfaceModel):
        mean = Specimen("in this model", model.surface() if len(model.triangles) else None, model.landmarks)
        result = landmarks_from_template(target, mean, model.shape.basis, progress)
    else:
        result = landmarks_from_head(target, load_model(model).prior, kind, progress)
    if out is not None and result.verdict.quality != Quality.FAILED:
        with announcements() as notes, saving(Path(out)) as draft:
            write_landmarks(draft, result.landmarks)
        result = replace(result, verdict=result.verdict.noting(notes))
    progress(1.0, "Done")
    return replace(result, surface=target.surface)


def as_specimen(
    name: str, surface: Surface | PathLike | None, landmarks: Landmarks | PathLike | None, units: str | None
) -> Specimen:
    """In millimetres. Each part is read if it is a path. A file gives its own name."""
    file = as_path(surface)
    mesh = None if surface is None else as_surface(surface, "surface", units)
    if isinstance(landmarks, str | Path):
        landmarks = read_landmarks(landmarks, file is not None and is_tagged_ras(file))
    points = None if landmarks is None else landmarks_in_millimetres(landmarks, units, mesh)
    return Specimen(file.name if file else name, mesh, points)


def _on_texture(
    surface: Surface | PathLike, pixels: Mapping[str, Array] | PathLike, units: str | None
) -> Landmarks:
    if isinstance(surface, Surface):
        raise InputError("Points on a texture need the surface as the path of its OBJ file.")
    return read_texture(surface, units).carried(
        read_image_points(Path(pixels)) if isinstance(pixels, str | Path) else pixels
    )


def _joined(first: Landmarks | None, second: Landmarks) -> Landmarks:
    if first is None:
        return second
    first = first.without(Origin.AUTOMATIC, Origin.ESTIMATED).only_placed()
    twice = sorted(set(first.names) & set(second.names))
    if twice:
        raise InputError(f"Point {twice[0]} is given both in 3D and on the texture.")
    return Landmarks(first.names + second.names, np.vstack([first.points, second.points]))
