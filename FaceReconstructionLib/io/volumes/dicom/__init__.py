"""DICOM as scanners export it: nested, classic or enhanced, with localisers and with several series."""
