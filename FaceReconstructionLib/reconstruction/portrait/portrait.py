"""The portrait of a predicted face."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from ...errors import InputError
from ...geometry.landmarks import Landmarks, Origin
from ...geometry.procrustes import Pose
from ...geometry.record import Record, Status
from ...geometry.surface import Surface
from ...geometry.vectors import Array
from ...io.meshes.glb_writing import write_glb
from ...io.models.ageing import starter_ageing
from ...io.models.casework import casework_of
from ...models.head.attributes import Attributes
from ...models.head.casework import EYE_CENTRES
from ...models.head.model import HeadModel
from ...rendering.shaded import FRONT
from ...rendering.studio import Sitter, studio_view
from ...threads import together
from ..face import PredictedFace
from ..predictor import FacePredictor
from .features import brow_hairs
from .jaws import RestingJaws, at_rest
from .lips import with_lips_held_out, with_usual_lips
from .rig import Rig
from .zones import mobility

CAPTION = "An approximation from the skull. It is no evidence of identity."
_TURNS = {"front": 0.0, "three-quarter": 35.0, "side": 90.0}  # degrees
_MESH_FILE = "portrait.glb"
_PICTURE_FILES = {view: f"portrait-{view}.png" for view in _TURNS}
PORTRAIT_FILES = (_MESH_FILE, *_PICTURE_FILES.values())
_HEIGHT = 1200  # pixels
_FRAME_MM = np.array([300.0, 260.0])  # one scale for every head that fits in it, so that size shows
_SMALLEST_TYPE = 10  # pixels
_FILLED = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Portrait:
    """A predicted face, upright and awake, in neutral grey: a skull says nothing of colour or hair.

    Attributes:
        surface: The skin and two eyeballs, in the RAS millimetres of the given skull. Its first vertices
            are the face's.
        normals: (n, 3), for smooth shading.
        tones: (n,) from 0 for black to 1 for white: brows, lashes, lips, iris, pupil and the lines of age.
        notes: Sentences that say what was done to the jaws.

    Example:
        ```python
        portrait = fr.reconstruct("skull.ply").portrait
        portrait.picture("three-quarter").save("appeal.png")
        ```
    """

    surface: Surface
    normals: Array
    tones: Array
    notes: tuple[str, ...]
    _rig: Rig
    _frankfort: Pose
    _person: Attributes

    def __repr__(self) -> str:
        return f"<Portrait: {len(self.tones):,} vertices>"

    def picture(self, view: str = "front", height: int = _HEIGHT) -> Image.Image:
        """An orthographic picture in the Frankfort plane, which says that it is an approximation.

        Args:
            view: "front", "three-quarter" or "side".
            height: In pixels.

        Raises:
            InputError: There is no such view.
        """
        if view not in _TURNS:
            raise InputError(f"A portrait has no view {view}. It has: {', '.join(_TURNS)}.")
        axes = self._frankfort.turn(FRONT @ Rotation.from_euler("z", -_TURNS[view], degrees=True).as_matrix())
        points = axes @ self.surface.vertices.T
        spans = np.ptp(self._frankfort.rotation.T[[2, 1]] @ self.surface.vertices.T, axis=1)
        frame = _FRAME_MM * max(1, *spans / (_FILLED * _FRAME_MM))
        points[:2] += (frame - points[:2].min(axis=1) - points[:2].max(axis=1))[:, None] / 2
        rig, shape = self._rig, (height, round(height * frame[1] / frame[0]))
        sitter = Sitter(
            self.surface.moved_to(points.T),
            self.normals @ axes.T,
            self.tones,
            rig.wet,
            rig.opacity,
            rig.places,
            partial(brow_hairs, self._person),
        )
        picture = studio_view(sitter, shape, frame[0] / height)
        font = ImageFont.load_default(max(height / 46, _SMALLEST_TYPE))
        ImageDraw.Draw(picture).text((shape[1] / 2, 0.975 * height), CAPTION, 225, font, "ms")
        return picture

    @cached_property
    def pictures(self) -> dict[str, Image.Image]:
        """The three views by name, at full size."""
        return dict(zip(_TURNS, together(*(partial(self.picture, view) for view in _TURNS)), strict=True))

    def save(self, folder: str | Path) -> None:
        """Write portrait.glb, and portrait-front.png, -three-quarter and -side.

        Args:
            folder: One that exists.
        """
        mesh = Path(folder, _MESH_FILE), self.surface, self.normals, self.tones, self._frankfort, CAPTION
        together(
            *(
                partial(one.save, Path(folder, _PICTURE_FILES[view]), compress_level=2)
                for view, one in self.pictures.items()
            ),
            partial(write_glb, *mesh),
        )


def prepare_portraits(model: HeadModel) -> None:
    """Do ahead what the first portrait of any skull would."""
    _rig(model)


def portrait_of(
    face: PredictedFace, dentures: bool = True, marks: Landmarks | None = None
) -> Portrait | None:
    """None if the model has not learnt what a portrait needs. An eyeball goes where the user has `marks`."""
    predictor, rig = face.predictor, _rig(face.predictor.model)
    if rig is None:
        return None
    sitting, pose = _sitting(predictor, dentures), predictor.pose
    skin = pose.inverse()(face.vertices[face.anatomy.skin])
    if ageing := starter_ageing(face.anatomy):
        skin += ageing.shifts(predictor.model.prior, face.attributes)
    centres = sitting.eye_centres.copy()
    if marks is not None:
        placed = marks.without(Origin.AUTOMATIC, Origin.ESTIMATED).only_placed()
        for side, name in enumerate(EYE_CENTRES):
            if name in placed.names:
                centres[side] = pose.inverse()(placed[name])
    vertices, normals, tones = rig(skin + sitting.shifts, centres, face.attributes)
    surface = Surface(pose(vertices), rig.triangles, record=Record.uniform(len(vertices), Status.INFERRED))
    return Portrait(
        surface, pose.turn(normals), tones, _notes(sitting.jaws), rig, face.frankfort, face.attributes
    )


@dataclass(frozen=True, eq=False)
class _Sitting:
    """What depends on the skull alone, in the model's frame."""

    jaws: RestingJaws
    shifts: Array  # of the skin, by the jaws and the lips
    eye_centres: Array


@lru_cache(maxsize=1)
def _rig(model: HeadModel) -> Rig | None:
    casework = casework_of(model)
    centres = casework.eye_centres(model.prior.shape.mean)
    return None if casework.waking is None or centres is None else Rig(model.prior, casework.waking, centres)


@lru_cache(maxsize=1)
def _sitting(predictor: FacePredictor, dentures: bool) -> _Sitting:
    model, prior, anatomy = predictor.model, predictor.model.prior, predictor.model.prior.anatomy
    head = predictor.pose.inverse()(predictor(Attributes()))
    jaws = at_rest(prior, head, np.pad(~predictor.inferred, (anatomy.skull.start, 0)), dentures)
    centres = np.asarray(casework_of(model).eye_centres(head))
    skin = head[anatomy.skin]
    if jaws.is_changed:
        # The face that such a skull has, since a face turned with its jaw would keep its stretched lips.
        resting = FacePredictor(model, jaws.head[anatomy.skull], predictor.method, None, predictor.depths)
        skin = resting(Attributes())[anatomy.skin]
    skin = with_usual_lips(prior, skin)
    if jaws.has_dentures or not jaws.is_toothless:
        skin = with_lips_held_out(prior, skin)
    return _Sitting(jaws, mobility(prior)[:, None] * (skin - head[anatomy.skin]), centres)


def _notes(jaws: RestingJaws) -> tuple[str, ...]:
    notes = []
    if jaws.closed_by:
        way = "closed" if jaws.closed_by > 0 else "opened"
        notes.append(f"The jaw is {way} by {abs(jaws.closed_by):.0f} degrees about its joint.")
    if jaws.is_toothless:
        lips = "someone who wears dentures" if jaws.has_dentures else "someone who wears no dentures"
        notes.append(f"The jaws seem to lack their teeth, and the lips are those of {lips}.")
    return tuple(notes)
