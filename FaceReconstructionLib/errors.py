"""The errors that users are meant to read. Each message is one or two plain sentences."""


class FaceReconstructionError(Exception):
    """The job could not be done."""


class InputError(FaceReconstructionError):
    """A file or value that the user gave cannot be used."""


class Cancelled(FaceReconstructionError):
    """Raised by a progress callback to stop the work."""
