"""Templates laid on scans whose true correspondence is known."""

from dataclasses import replace

import numpy as np
import pytest
from aims import today_and_aim
from hypothesis import given
from hypothesis import strategies as st
from shapes import ball, lumpy, mean_distance, random_pose, shuffled, without

from FaceReconstructionLib import InputError, Landmarks, Specimen, Surface, build
from FaceReconstructionLib.geometry.meshing.repair import repair_mesh
from FaceReconstructionLib.geometry.procrustes import procrustes
from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import dot, length, one_per_share
from FaceReconstructionLib.morphometrics.correspondence import correspond
from FaceReconstructionLib.registration.nonrigid.icp import Registrar

NONE = np.zeros((0, 3))
WEIGHTS = [(0, 0), (5, -3), (-5, 2), (2, 5), (-3, -4)]


def scan(index):
    """It has its own mesh and pose, and no landmarks."""
    mesh = lumpy(WEIGHTS[index], 2500 + 100 * index)
    return Specimen(f"s{index}", mesh.moved_to(random_pose(index)(mesh.vertices)))


def truth(index):
    return random_pose(index)(lumpy(WEIGHTS[index]).vertices)


@pytest.fixture(scope="module")
def registrar():
    return Registrar(lumpy(), NONE)


@pytest.fixture(scope="module")
def face_registrar(faces):
    return Registrar(faces.template.surface, faces.template.landmarks.points)


@given(st.integers(0, 1000))
def test_mending_turns_every_triangle_outward_and_joins_a_soup(seed):
    sphere, random = ball(30, 200), np.random.default_rng(seed)
    flipped = np.where(
        random.random((len(sphere.triangles), 1)) < random.random(),
        sphere.triangles[:, ::-1],
        sphere.triangles,
    )
    soup = Surface(sphere.vertices[flipped].reshape(-1, 3), np.arange(flipped.size).reshape(-1, 3))
    whole, twins = repair_mesh(soup)
    assert len(whole.vertices) == 200 and np.array_equal(whole.vertices[twins], soup.vertices)
    assert (dot(whole.area_vectors, whole.corners[:, 0]) > 0).all()


def test_a_separate_part_faces_outward_and_a_cavity_inward():
    jaw, cavity = ball(15, 200), ball(20, 300)
    whole = repair_mesh(joined(ball(30), jaw.moved_to(jaw.vertices + 60).inside_out(), cavity.inside_out()))[
        0
    ]
    assert whole.enclosed_volume == pytest.approx(
        ball(30).enclosed_volume + jaw.enclosed_volume - cavity.enclosed_volume
    )


def test_thinning_by_share_keeps_the_density():
    random = np.random.default_rng(0)
    points = np.vstack([random.random((3000, 3)), 5 + 3 * random.random((1000, 3))])
    kept = one_per_share(points, 256)
    assert len(set(kept)) == 256 and (kept < 3000).mean() == pytest.approx(0.75, abs=0.02)


@pytest.fixture(scope="module", params=[0.05, 0.8, 1, 1.6])
def at_another_size(request, registrar):
    mesh = scan(1).surface
    found = registrar(mesh.moved_to(request.param * mesh.vertices), NONE)
    assert found.covered.all()
    return found.vertices / request.param


@today_and_aim(1.3, 0.9)
def test_any_pose_and_size_is_found_without_landmarks(at_another_size, bound):
    assert length(at_another_size - truth(1)).mean() < bound


@pytest.fixture(scope="module")
def on_a_messy_scan(registrar):
    clean, random = scan(2).surface, np.random.default_rng(0)
    triangles = np.where(
        random.random((len(clean.triangles), 1)) < 0.6, clean.triangles[:, ::-1], clean.triangles
    )
    fins = np.column_stack([clean.triangles[:30, :2], np.full(30, len(clean.vertices))])
    centre = clean.vertices.mean(axis=0)
    mesh = Surface(np.vstack([clean.vertices, centre]), np.vstack([triangles, fins, triangles[:5]]))
    junk = [
        ball(r, 400).moved_to(ball(r, 400).vertices + centre + at)
        for r, at in ((90, [0, 0, 200]), (4, [90, 60, 0]), (2, [5000, 0, 0]))
    ]
    return registrar(shuffled(joined(mesh, *junk)), NONE)


@today_and_aim(1.3, 0.9)
def test_a_messy_scan_gives_what_a_clean_one_does(on_a_messy_scan, bound):
    assert on_a_messy_scan.covered.mean() > 0.99
    assert length(on_a_messy_scan.vertices - truth(2)).mean() < bound


def test_a_separate_part_that_the_template_has_is_matched():
    def with_jaw(mesh, drop):
        return joined(mesh, ball(1, 300).moved_to(ball(1, 300).vertices * [25, 15, 8] + [0, 0, -95 - drop]))

    moved = with_jaw(lumpy((4, 0)), 5)
    found = Registrar(with_jaw(lumpy(), 0), NONE)(
        shuffled(moved.moved_to(random_pose(0)(moved.vertices))), NONE
    )
    assert found.covered.all() and length(found.vertices - random_pose(0)(moved.vertices))[-300:].mean() < 1


@pytest.fixture(scope="module")
def known_face_error(faces, face_registrar):
    scans = [faces.scan(seed) for seed in range(200, 206)]
    errors = [
        length(face_registrar(one.surface, one.landmarks.points).vertices - true).mean()
        for one, true in scans
    ]
    return np.mean(errors)


@today_and_aim(1.21, 1.0)
def test_known_faces_are_matched_within_meshmonks_published_error(known_face_error, bound):
    assert known_face_error < bound


@pytest.fixture(scope="module", params=[True, False], ids=["landmarks", "search"])
def drift_to_the_rim(request, faces, face_registrar):
    drifts = []
    for seed in (203, 204, 205):
        specimen, true = faces.scan(seed)
        back = random_pose(seed).inverse()
        cropped = without(specimen.surface, back(specimen.surface.vertices)[:, 2] > 75)
        found = face_registrar(cropped, specimen.landmarks.points * (1 if request.param else np.nan))
        above = back(true)[:, 2] - 75
        assert not found.covered[above > 12].any() and found.covered[above < -12].mean() > 0.95
        drifts.append((back(found.vertices)[:, 2] - 75 - above)[above > 0].mean())
    return abs(np.mean(drifts))


@today_and_aim(6, 3)
def test_what_a_face_scan_lacks_is_missing_and_not_drawn_to_its_rim(drift_to_the_rim, bound):
    assert drift_to_the_rim < bound  # they lie 25 mm above the cut on average


@pytest.mark.parametrize("method", ["icp", "distance-map"])
def test_a_cohort_with_landmarks_on_one_subject_only(method):
    marked = [0, 700, 1300, 1900, 2400]
    first = replace(scan(0), landmarks=Landmarks(tuple("abcde"), truth(0)[marked]))
    done = correspond([scan(1), first, scan(2)], method=method)
    assert done.template == "s0" and done.subjects[2].landmarks.origins == ("automatic",) * 5
    assert length(done.subjects[2].landmarks.points - truth(2)[marked]).mean() < 1.2


def test_a_template_without_landmarks_borrows_them():
    marked = [0, 700, 1300, 1900, 2400]
    donor = replace(scan(1), landmarks=Landmarks(tuple("abcde"), truth(1)[marked]))
    done = correspond([scan(0), donor, scan(2)], "s0")
    assert length(done.subjects[0].landmarks.points - truth(0)[marked]).mean() < 1.2


def test_meshes_that_correspond_are_used_as_they_are():
    meshes = [lumpy().moved_to(truth(index)) for index in range(3)]
    meshes[1] = Surface(meshes[1].vertices, meshes[1].triangles[::-1, ::-1])
    study = build([Specimen(f"s{index}", mesh) for index, mesh in enumerate(meshes)])
    assert np.array_equal(study.shapes, np.array([mesh.vertices for mesh in meshes], np.float32))


@pytest.fixture(scope="module")
def growth_ratios():
    """After a round of growing, over before: the reference's distance from the mean, and the distortion."""
    cohort = [scan(index) for index in range(5)]
    plain, grown = (correspond(cohort, "s1", rounds=rounds) for rounds in (0, 1))
    mean = lumpy(np.mean(WEIGHTS, axis=0), 2600)
    off = [
        mean_distance(procrustes(done.reference.vertices, mean.vertices)(done.reference.vertices), mean)
        for done in (grown, plain)
    ]
    stretch = [sum(one.distortion for one in done.subjects) for done in (grown, plain)]
    return off[0] / off[1], stretch[0] / stretch[1]


@today_and_aim(0.75, 0.4)
def test_growing_takes_the_reference_from_the_template_to_the_mean(growth_ratios, bound):
    assert growth_ratios[0] < bound


@today_and_aim(0.95, 0.7)
def test_growing_lessens_the_distortion(growth_ratios, bound):
    assert growth_ratios[1] < bound


def test_adding_a_subject_registers_that_one_alone(tmp_path, monkeypatch):
    cohort, calls, register = [scan(index) for index in range(5)], [], Registrar.fit
    first = build(cohort[:4], tmp_path)
    monkeypatch.setattr(Registrar, "fit", lambda *arguments: calls.append(1) or register(*arguments))
    second = build(cohort, tmp_path)
    assert (len(calls), second.cohort.reused, second.template) == (1, 4, first.template)
    assert np.array_equal(second.shapes, build(cohort, tmp_path, template=first.template, fresh=True).shapes)
    changed = next(index for index, one in enumerate(cohort) if one.name != first.template)
    cohort[changed] = replace(cohort[changed], surface=shuffled(cohort[changed].surface))
    assert build(cohort, tmp_path).cohort.reused == 4


def test_a_partial_scan_crops_no_one_and_another_anatomy_is_left_out():
    cohort = [scan(index) for index in range(5)]
    half = random_pose(3).inverse()(cohort[3].surface.vertices)[:, 2] > 25
    cohort[3] = Specimen("half", without(cohort[3].surface, half))
    rod = ball(1, 2000)
    study = build([*cohort, Specimen("rod", rod.moved_to(rod.vertices * [8, 8, 150]))], template="s0")
    assert len(study.kept) == 2500 and study.model.subject_count == 5
    assert [review.name for review in study.worst_first()[:2]] == ["rod", "half"]
    assert study.worst_first()[1].coverage == pytest.approx(1 - half.mean(), abs=0.03)
    assert study.verdict.quality == "check" and "rod does not match" in study.verdict.warnings[0]
    assert "half covers only" in study.verdict.warnings[1]
    assert length(study.corresponded["half"].vertices - truth(3)).mean() < 1.5


def test_every_problem_is_listed_before_any_work():
    tiny = replace(scan(1), surface=scan(1).surface.moved_to(scan(1).surface.vertices / 1000))
    astray = replace(scan(2), landmarks=Landmarks(("tip",), truth(2)[:1] + 200))
    with pytest.raises(InputError, match=r"(?s)tip of s2 is .* off.*named s0.*s1 is 0.001.* another unit"):
        correspond([scan(0), tiny, astray, scan(0), scan(3)])
