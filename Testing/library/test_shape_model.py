import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from FaceReconstructionLib import ShapeModel
from FaceReconstructionLib.models.shape_model import Matches
from FaceReconstructionLib.models.smooth_modes import gaussian_modes

seeds = st.integers(0, 10_000)


def random_model(seed, vertices=12, modes=5):
    random = np.random.default_rng(seed)
    return ShapeModel(random.normal(0, 30, (vertices, 3)), random.normal(size=(vertices, 3, modes)))


def covariance(model):
    matrix = model.basis.reshape(model.mean.size, -1)
    return matrix @ matrix.T


@given(seeds)
def test_principal_components_have_the_samples_mean_and_covariance(seed):
    shapes = np.random.default_rng(seed).normal(size=(8, 6, 3))
    model = ShapeModel.from_shapes(shapes)
    assert model.mode_count == 7
    assert model.mean == pytest.approx(shapes.mean(axis=0))
    assert covariance(model) == pytest.approx(np.cov(shapes.reshape(8, -1).T))
    assert model.variances == pytest.approx(np.linalg.eigvalsh(covariance(model))[::-1][:7])
    assert model.truncate(2).variances == pytest.approx(model.variances[:2])


@given(seeds)
def test_coefficients_undo_instance_even_from_some_vertices(seed):
    model, truth = random_model(seed), np.random.default_rng(seed).normal(size=5)
    some = np.array([1, 4, 5, 9])
    assert model.marginal(some).coefficients(model.instance(truth)[some]) == pytest.approx(truth, abs=1e-4)


@given(seeds)
def test_posterior_is_the_conditional_gaussian(seed):
    model = random_model(seed)
    seen = model.sample(np.random.default_rng(seed))[:2]
    posterior = model.posterior(Matches.of_points(np.arange(2), seen, 0.3))
    prior = covariance(model)
    gain = prior[:, :6] @ np.linalg.inv(prior[:6, :6] + 0.3 * np.eye(6))
    assert posterior.mean.ravel() == pytest.approx(
        model.mean.ravel() + gain @ (seen - model.mean[:2]).ravel()
    )
    assert covariance(posterior) == pytest.approx(prior - gain @ prior[:6], abs=1e-9)


def test_smooth_modes_have_the_stated_kernel():
    points = np.column_stack([np.arange(0.0, 100, 5), np.zeros((20, 2))])
    model = ShapeModel(points, gaussian_modes(points, np.full(20, 2.0), 30, 6))
    wanted = 4 * np.exp(-0.5 * ((points[:, :1] - points[:, 0]) / 30) ** 2)
    assert covariance(model) == pytest.approx(np.kron(wanted, np.eye(3)), abs=0.05)
