"""The mark on results from a scan whose face was removed. It follows them into scenes and files."""

from pathlib import Path

from FaceReconstructionLib.io.frames import DEFACED

from .inputs import Node
from .outputs import recall, remember


def markDefaced(model: Node, defaced: bool) -> None:
    remember(model, "Defaced", defaced)


def isDefaced(node: Node) -> bool:
    from FaceReconstructionLib.io.meshes.reading import is_marked_defaced
    from FaceReconstructionLib.io.volumes.segmentations import has_defaced_segments

    if node.IsA("vtkMRMLSegmentationNode"):
        segments = node.GetSegmentation()
        return any(segments.GetSegment(one).HasTag(DEFACED) for one in segments.GetSegmentIDs())
    storage = node.GetStorageNode()
    path = Path(storage.GetFileName() or "") if storage else Path()
    return bool(
        recall(node, "Defaced", path.is_file() and (is_marked_defaced(path) or has_defaced_segments(path)))
    )
