"""The vote of each voxel of a head's MR: a classifier judges those that the fit and the atlas leave open."""

from enum import IntEnum
from functools import partial
from itertools import product

import numpy as np

from ...geometry.vectors import Array
from ...models.head.atlas import TissueModel
from ...models.head.detectors import Classifier
from ..labels import Label
from .features import Contrast, Features, FittedImage, standardised
from .flat import in_batches, indices_of, strides_of
from .votes import cast, labels_in, leads_in, votes_for

_AIR_ODDS = 1.5  # the coarse CTs that taught the classifier lose narrow passages, so it finds too little air
_MARROW_ODDS = 8.0  # deep in a bone. Those CTs show light marrow as soft tissue, so it leaves holes there
_CHUNK = 2048  # voxels whose hidden layers fit in the processor's cache
_CLEAR_LEADS = (0, 18, 8, 1)  # for each pass. The nearer its neighbours, the less can hide between them


class Tissue(IntEnum):
    """Bone reaches as far as a CT at 300 HU shows it."""

    SOFT = 0
    AIR = 1
    COMPACT_BONE = 2
    SPONGY_BONE = 3
    CSF = 4
    BRAIN = 5
    EYE = 6
    COMPACT_SPINE = 7
    SPONGY_SPINE = 8


_TISSUES: dict[int, list[Tissue]] = {
    Label.SOFT_TISSUE: [Tissue.SOFT],
    Label.CRANIUM: [Tissue.COMPACT_BONE, Tissue.SPONGY_BONE],  # until the jaws are parted
    Label.INTRACRANIAL: [Tissue.CSF, Tissue.BRAIN],
    Label.AIR: [Tissue.AIR],
    Label.SPINE: [Tissue.COMPACT_SPINE, Tissue.SPONGY_SPINE],
    Label.EYES: [Tissue.EYE],
}
_TO_LABELS = np.array(
    [[tissue in _TISSUES.get(label, []) for tissue in Tissue] for label in range(len(Label) + 1)], np.float32
)
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_FACES = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


def classify(model: TissueModel, fitted: FittedImage) -> tuple[Array, Contrast]:
    """Votes (i, j, k), coarse to fine: a voxel amid others that clearly agree takes their vote unjudged."""
    features, shape = Features(model.atlas, fitted), fitted.image.shape
    labels = np.maximum(fitted.filled.voxels, np.uint8(Label.SOFT_TISSUE))
    labels -= labels == Label.MANDIBLE
    votes, doubtful = votes_for(labels).ravel(), features.in_doubt()
    is_seen = features.seen(doubtful)
    unseen, doubtful = doubtful[~is_seen], doubtful[is_seen]
    votes[unseen] = in_batches(lambda voxels: cast(_TO_LABELS @ _guess(features, voxels)), unseen)
    judge = partial(_judge, _for_scan(model.classifier, features.of_scan), features)
    parities = in_batches(partial(_parities, shape), doubtful)
    for clear, parts in zip(_CLEAR_LEADS, _passes(), strict=True):
        open_voxels = []
        for parity, neighbours in parts.items():
            voxels = doubtful[parities == parity]
            if len(neighbours):
                agreed = in_batches(partial(_agreed, votes, neighbours @ strides_of(shape), clear), voxels)
                votes[voxels] = agreed
                voxels = voxels[agreed == 0]
            open_voxels.append(voxels)
        voxels = np.concatenate(open_voxels)
        votes[voxels] = in_batches(judge, voxels)
    return votes.reshape(shape), features.contrast


def _parities(shape: tuple[int, ...], voxels: Array) -> Array:
    """Which of a voxel's indices are odd, as three bits; but 1 for all with one odd index."""
    first, second, third = (indices_of(voxels, shape) & 1).astype(np.uint8)
    return np.array([0, 1, 1, 3, 1, 5, 6, 7], np.uint8).take(4 * first + 2 * second + third)


def _passes() -> list[dict[int, Array]]:
    """For each pass its parities, each with the steps to the nearest voxels of the passes before.

    Every second voxel comes first, then the middles of the cubes between them, of their faces and of their
    edges.
    """
    faces = {
        7 - (4 >> axis): np.vstack(
            [np.unique(_CORNERS * (np.arange(3) != axis), axis=0), _FACES[[axis, axis + 3]]]
        )
        for axis in range(3)
    }
    return [{0: _FACES[:0]}, {7: _CORNERS}, faces, {1: _FACES}]


def _agreed(votes: Array, steps: Array, clear: int, voxels: Array) -> Array:
    """The least sure of the neighbours' votes, if all give one label a clear lead. Otherwise 0."""
    around = votes.take(voxels + steps[:, None], mode="clip")
    least, most = around.min(axis=0), around.max(axis=0)
    return least * ((labels_in(least) == labels_in(most)) & (leads_in(least) >= clear))


def _for_scan(classifier: Classifier, of_scan: Array) -> Classifier:
    """It takes a voxel's own features as bytes: the scan's, and the standardising, are in its first layer."""
    (weights, *later_weights), (biases, *later_biases) = classifier.weights, classifier.biases
    zero, one = standardised(np.arange(2, dtype=np.uint8))
    own, shared = np.split(weights, [-len(of_scan)])
    biases = biases + zero * own.sum(axis=0) + standardised(of_scan) @ shared
    return Classifier((own * (one - zero), *later_weights), (biases, *later_biases))


def _judge(classifier: Classifier, features: Features, voxels: Array) -> Array:
    places = features.places(voxels)
    chunks = np.split(features(voxels, places), range(_CHUNK, len(voxels), _CHUNK), axis=1)
    posterior = np.hstack([classifier(chunk.astype(np.float32).T).T for chunk in chunks])
    posterior[Tissue.AIR] *= _AIR_ODDS
    posterior[Tissue.SPONGY_BONE] *= 1 + (_MARROW_ODDS - 1) * features.deep_in_bone(voxels)
    posterior /= posterior.sum(axis=0)
    if not features.has_bright_fluid:
        _part_dark_layer(posterior, *features.fitted_cavity(voxels, places))
    return cast(_TO_LABELS @ posterior)


def _part_dark_layer(posterior: Array, in_cavity: Array, trust: Array) -> None:
    """In place. Compact bone looks like dark fluid, and the fit, which pools many lines, parts them best."""
    both = posterior[Tissue.COMPACT_BONE] + posterior[Tissue.CSF]
    posterior[Tissue.CSF] += (both * in_cavity - posterior[Tissue.CSF]) * trust
    posterior[Tissue.COMPACT_BONE] = both - posterior[Tissue.CSF]


def _guess(features: Features, voxels: Array) -> Array:
    """Where the scan shows nothing the fit stands, but for the sinuses that its mesh has solid."""
    bone, cavity, air = features.fitted_shares(voxels)
    shares = np.zeros((len(Tissue), len(bone)), np.float32)
    shares[Tissue.AIR], shares[Tissue.COMPACT_BONE] = bone * air, bone * (1 - air)
    shares[Tissue.BRAIN], shares[Tissue.SOFT] = cavity, np.maximum(1 - bone - cavity, 0)
    return shares
