"""Bounds that the code does not yet meet."""

import pytest


def missed(reason):
    """The test fails as soon as the aim is met, so that the aim then becomes the bound."""
    return pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason)


def today_and_aim(today, aim):
    """Runs a test with the `bound` that holds today, and with the aim as an expected failure."""
    return pytest.mark.parametrize("bound", [today, pytest.param(aim, marks=missed(f"the aim is {aim}"))])
