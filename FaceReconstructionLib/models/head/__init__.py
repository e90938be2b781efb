"""The parts of a head model: anatomy, shape, detectors, link and attributes."""
