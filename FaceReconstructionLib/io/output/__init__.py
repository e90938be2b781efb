"""Saving so that nothing is lost: not by a failure, not by a second run, and nothing of the user's."""

from .claims import claimed, claims_file, claims_folder, is_claimed
from .destination import check_destination, check_output_file
from .drafts import replacing, written_whole
from .files import saving
from .folders import amending, result_folder, retire_result
from .manifest import CASES_FOLDER, REPORT_FILE, RESULT_FILE, THUMBNAIL_FILE, Manifest
from .set_aside import announce, announcements, is_note_of_set_aside, is_set_aside, listed

__all__ = [
    "CASES_FOLDER",
    "REPORT_FILE",
    "RESULT_FILE",
    "THUMBNAIL_FILE",
    "Manifest",
    "amending",
    "announce",
    "announcements",
    "check_destination",
    "check_output_file",
    "claimed",
    "claims_file",
    "claims_folder",
    "is_claimed",
    "is_note_of_set_aside",
    "is_set_aside",
    "listed",
    "replacing",
    "result_folder",
    "retire_result",
    "saving",
    "written_whole",
]
