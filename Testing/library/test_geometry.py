import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from shapes import ball, oblique_grid, random_pose

from FaceReconstructionLib import InputError, Landmarks, Surface, Volume
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.meshing.polydata import isosurface
from FaceReconstructionLib.geometry.meshing.raster import visible_from, voxelise
from FaceReconstructionLib.geometry.meshing.remesh import remesh
from FaceReconstructionLib.geometry.procrustes import generalised_procrustes, procrustes
from FaceReconstructionLib.geometry.spline import ThinPlateSpline
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length, unit

seeds = st.integers(0, 10_000)


def some_points(seed, count=30):
    return np.random.default_rng(seed).normal(0, 40, (count, 3))


@given(seeds)
def test_procrustes_recovers_a_pose_and_ignores_points_of_no_weight(seed):
    pose, points = random_pose(seed), some_points(seed)
    target = pose(points)
    target[0] += 500
    found = procrustes(points, target, (np.arange(30) > 0) * 1.0)
    assert found(points) == pytest.approx(pose(points), abs=1e-8)
    assert found.inverse().after(pose)(points) == pytest.approx(points, abs=1e-8)


@given(seeds)
def test_procrustes_never_mirrors(seed):
    points = some_points(seed)
    assert np.linalg.det(procrustes(points, points * [-1, 1, 1]).rotation) == pytest.approx(1)


def test_generalized_procrustes_keeps_size():
    points = some_points(0)
    points -= points.mean(axis=0)
    aligned = generalised_procrustes(
        np.stack([random_pose(size)(points * size) for size in (1, 2, 3)]), points
    )
    assert aligned == pytest.approx(np.stack([points, 2 * points, 3 * points]), abs=1e-8)


@given(seeds)
def test_spline_meets_its_landmarks_and_reproduces_an_affine_map(seed):
    source, elsewhere = some_points(seed, 12), some_points(seed + 1)
    target = source + some_points(seed + 2, 12) / 10
    assert ThinPlateSpline(source, target)(source) == pytest.approx(target, abs=1e-6)
    matrix = some_points(seed, 3) / 40
    assert ThinPlateSpline(source, source @ matrix + 5)(elsewhere) == pytest.approx(
        elsewhere @ matrix + 5, abs=1e-5
    )


def test_closest_point_on_a_face_an_edge_and_a_corner():
    triangle = Surface(np.array([[0.0, 0, 0], [4, 0, 0], [0, 4, 0]]), np.array([[0, 1, 2]]))
    found = closest_points(triangle, np.array([[1.0, 2, 5], [3, 3, 0], [-3, -4, 0]]))
    assert found.points == pytest.approx(np.array([[1, 2, 0], [2, 2, 0], [0, 0, 0]]))
    assert found.distances == pytest.approx([5, np.sqrt(2), 5])


@given(seeds)
def test_closest_points_equal_a_search_of_every_triangle(seed):
    random = np.random.default_rng(seed)
    corners = random.normal(0, 30, (60, 1, 3)) + random.normal(size=(60, 3, 3)) * random.lognormal(
        1, 1.5, (60, 1, 1)
    )
    corners[0, 1] = corners[0, 0]  # of no area
    soup, queries = Surface(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3)), some_points(seed)
    each = [closest_points(Surface(soup.vertices, one[None]), queries).distances for one in soup.triangles]
    assert closest_points(soup, queries).distances == pytest.approx(np.min(each, axis=0))


@given(seeds, st.booleans())
def test_a_hollow_ball_voxelises_to_its_shell_on_any_grid(seed, mirrored):
    grid, inner = oblique_grid(seed, mirrored), ball(12)
    shell = joined(ball(28), Surface(inner.vertices, inner.triangles[:, ::-1]))  # wider than the grid
    radii = length(grid.positions())
    clear = (np.abs(radii - 12) > 0.2) & (np.abs(radii - 28) > 0.2)
    assert (voxelise(shell, grid) == ((radii > 12) & (radii < 28)))[clear].all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_isosurface_is_in_place_and_faces_outward(mirrored):
    grid = oblique_grid(3, mirrored)
    surface = isosurface(grid.holding(-length(grid.positions() - [2, 1, 0])), -18)
    assert length(surface.vertices - [2, 1, 0]) == pytest.approx(18, abs=0.05)
    assert surface.enclosed_volume == pytest.approx(4 / 3 * np.pi * 18**3, rel=0.01)


@given(seeds, st.booleans())
def test_resampling_keeps_a_ramp_where_it_was(seed, mirrored):
    grid, slope, points = oblique_grid(seed, mirrored), np.array([1.0, -2, 0.5]), some_points(seed) / 12
    ramp = grid.holding(grid.positions() @ slope)
    for changed in (ramp.binned(3.1), ramp.refined(0.8), ramp.cropped((slice(3, 48),) * 3)):
        assert changed.sample(points) == pytest.approx(points @ slope, abs=1e-3)
    assert ramp.downhill(points, 1.5) == pytest.approx(np.tile(-unit(slope), (30, 1)), abs=1e-3)
    assert np.isnan(ramp.sample(np.array([[500.0, 0, 0]]))).all()


def test_remeshing_keeps_the_shape_closed_at_the_wanted_edge_length():
    coarse = remesh(ball(30, 8000), np.full(8000, 5.0))
    assert len(coarse.border_edges()) == 0
    assert length(coarse.vertices) == pytest.approx(30, abs=0.05)
    assert np.median(length(np.diff(coarse.vertices[coarse.edges], axis=1))) == pytest.approx(5, abs=1)


def test_capping_closes_every_hole():
    whole = ball(10)
    holed = Surface(whole.vertices, whole.triangles[np.abs(whole.corners[..., 2]).max(axis=1) < 9.5])
    assert len(holed.border_edges()) > 0
    assert len(holed.capped().border_edges()) == 0
    assert holed.capped().enclosed_volume == pytest.approx(whole.enclosed_volume, rel=0.02)


def test_only_the_near_side_is_visible():
    points = np.array([[0.0, 20, 0], [0, -20, 0], [0, 5, 0]])
    assert visible_from(np.array([0.0, 1, 0]), ball(20), points).tolist() == [True, False, False]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Surface(np.zeros((4, 2)), np.zeros((1, 3), int)),
        lambda: Volume(np.zeros((4, 2)), np.eye(4)),
        lambda: Landmarks(("a",), np.zeros((4, 2))),
    ],
)
def test_constructors_say_what_they_got(build):
    with pytest.raises(InputError, match=r"\(4, 2\)"):
        build()


@given(seeds, st.sampled_from([np.float32, np.float64, np.int16, np.uint8, bool]))
def test_sampling_agrees_with_scipy_on_any_view_of_an_array(seed, dtype):
    random = np.random.default_rng(seed)
    whole = (random.random((9, 8, 7)) * random.integers(0, 100, (9, 8, 7))).astype(dtype)
    views = tuple(slice(None, None, step) for step in random.choice([1, -1, 2, -3, 9], 3))
    voxels = whole[1:].transpose(random.permutation(3))[views]
    last = np.array(voxels.shape) - 1
    points = np.vstack([random.uniform(-0.2, 1.2, (200, 3)) * last, random.integers(0, last + 1, (30, 3))])
    expected = ndimage.map_coordinates(voxels.astype(float), points.T, order=1, cval=-7)
    assert Volume(voxels, np.eye(4)).sample(points, -7) == pytest.approx(expected, abs=1e-4)


def test_sampling_a_point_that_is_nan_or_beside_a_nan_gives_nan():
    voxels = np.ones((4, 4, 4), np.float32)
    voxels[0, 0, 0] = np.nan
    values = Volume(voxels, np.eye(4)).sample(np.array([[0.5, 0.5, 0.5], [np.nan, 1, 1], [2.5, 1, 1]]))
    assert np.isnan(values[:2]).all() and values[2] == 1
