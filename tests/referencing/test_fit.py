import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellctl.referencing.spoke.fit import fit_circle, fit_robustly
from cellctl.referencing.spoke.outline import MOVED, SLANTED, Outline, rays

ANGLES = np.linspace(0, 2 * np.pi, 240, endpoint=False)


def circle_points(x, y, radii, angles=ANGLES):
    return np.array([x + radii * np.cos(angles), y + radii * np.sin(angles)])


@pytest.mark.parametrize("number", range(1, 31))
def test_the_plain_fit_reproduces_nist(outside_data, number):
    points = np.loadtxt(outside_data / "nist_circle2d" / f"cir2d{number}.ds", skiprows=1)
    reference = np.loadtxt(outside_data / "nist_circle2d" / f"cir2d{number}.fit")
    in_plane = np.abs(reference[3:6]) < 0.5
    circle = fit_circle(*points.T[in_plane])
    assert (circle.x, circle.y, circle.diameter) == pytest.approx(
        (*reference[:3][in_plane], reference[6]), abs=1e-9
    )


@given(x=st.floats(-1e4, 1e4), radius=st.floats(0.1, 1e3), arc=st.floats(0.3, 6.2))
def test_the_plain_fit_is_exact_on_any_arc(x, radius, arc):
    circle = fit_circle(*circle_points(x, 7, radius, np.linspace(1, 1 + arc, 9)))
    assert circle[:3] == pytest.approx((x, 7, radius), abs=1e-6)


def test_the_plain_fit_minimises_distances_and_not_an_algebraic_stand_in():
    assert fit_circle(*circle_points(3, 4, np.resize([9.0, 11.0], ANGLES.size)))[:3] == pytest.approx(
        (3, 4, 10)
    )


def test_outliers_on_a_fifth_of_the_rim_have_no_say():
    radii = 100 + np.random.default_rng(0).normal(0, 0.05, ANGLES.size)
    radii[:48] += 1.0
    fit = fit_robustly(
        Outline(50.5, 59.5, 100.5), circle_points(50, 60, radii), np.ones(ANGLES.size), 2.0, MOVED
    )
    assert fit.converged
    assert fit.outline[:3] == pytest.approx((50, 60, 100), abs=0.015)
    assert (fit.share, fit.rms) == pytest.approx((0.8, 0.05), abs=0.01)


@pytest.mark.parametrize("hexagonal", [False, True])
def test_a_slanted_outline_is_recovered(hexagonal):
    true = Outline(50.0, 60.0, 100.0, 12.0, -7.0, 0.3 * hexagonal, hexagonal)
    start = true._replace(x=51.0, stretch=11.0, turn=0.31 * hexagonal)
    fit = fit_robustly(start, rays(true, 120) + np.array([[50], [60]]), np.ones(120), 5.0, SLANTED)
    assert fit.outline[:6] == pytest.approx(true[:6], abs=1e-3)


@pytest.mark.parametrize("alike", [1, 6])
def test_the_uncertainty_is_the_real_scatter_even_if_neighbours_err_alike(alike):
    rng = np.random.default_rng(1)
    noisy = (
        circle_points(0, 0, 100 + rng.normal(0, 0.2, ANGLES.size // alike).repeat(alike)) for _ in range(200)
    )
    fits = [
        fit_robustly(Outline(0.0, 0.0, 100.0), points, np.ones(ANGLES.size), 2.0, MOVED) for points in noisy
    ]
    scatter = np.sqrt(np.mean([fit.outline.x**2 + fit.outline.y**2 for fit in fits]))
    assert np.mean([fit.uncertainty for fit in fits]) == pytest.approx(scatter, rel=0.25)


def test_a_fit_with_no_points_does_not_converge():
    fit = fit_robustly(Outline(0.0, 0.0, 100.0), circle_points(0, 0, 150), np.ones(ANGLES.size), 2.0, MOVED)
    assert not fit.converged
