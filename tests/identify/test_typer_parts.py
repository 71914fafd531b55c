"""The typer's arithmetic, against plain versions of it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import laplace

from dracula.data.spectrum import Spectrum
from dracula.data.transient_types import TYPES, group_of, span_several_groups, types_of
from dracula.identify import network
from dracula.identify.grid import GRID
from dracula.identify.model import SHIPPED, shipped
from dracula.identify.posterior import Posterior
from dracula.identify.training import calibration
from dracula.identify.training.augmentation import moved
from dracula.identify.training.examples import TyperExamples
from dracula.prepare.observed import on_grid


def test_the_fast_sliding_layer_is_the_plain_sum():
    rng = np.random.default_rng(0)
    cells, kernel = rng.normal(size=(2, 125, 3)), rng.normal(size=(len(GRID.taps), 3, 4))
    plain = [
        sum(cells[:, at + tap] @ weights for tap, weights in zip(GRID.taps, kernel, strict=True) if 0 <= at + tap < 125)
        for at in GRID.positions
    ]
    fast = network.slide(np, GRID, network.sliding_spectrum(np, GRID, kernel), cells)
    np.testing.assert_allclose(fast, np.transpose(plain, (1, 0, 2)), atol=1e-4)


def test_numpy_and_jax_read_the_shipped_weights_alike():
    import jax.numpy as jnp

    typer = shipped()
    inputs = GRID.channels(1 + np.random.default_rng(0).random((2, 1000), np.float32))
    ours, theirs = (network.read(xp, typer.grid, typer._ready[0], inputs) for xp in (np, jnp))
    np.testing.assert_allclose(ours.logits, theirs.logits, atol=0.02)


def posterior(*peaks):
    """Each peak is a position's index, a type and a mass."""
    mass = np.full((1, len(GRID.positions), 2), 1e-12, np.float32)
    for position, kind, weight in peaks:
        mass[0, position, kind] = weight
    shift = GRID.stride * GRID.positions[None].astype(float)
    return Posterior(GRID, mass, shift, 2 + 0 * shift, shift[..., None] / 100, 0.1 + 0 * shift[..., None])


def test_a_solution_is_one_peak_and_not_the_mean_of_two():
    both = posterior((3, 0, 0.3), (4, 0, 0.3), (30, 0, 0.4))
    both = replace(both, spread=2 * both.spread)
    found = both.solution(both.of_types(np.array([True, False])), np.array([0]))
    expected = [0.6, 20, np.sqrt(laplace.var(scale=4) + 16), 0.2, np.sqrt(0.02 + 0.04**2)]
    assert np.concatenate(found) == pytest.approx(expected, rel=1e-4)


@given(st.floats(-10, 600), st.floats(0.1, 50))
def test_the_mass_between_limits_is_the_integral_of_the_density(low, width):
    both, shifts = posterior((3, 0, 0.6), (30, 1, 0.4)), np.linspace(low, low + width, 2001)
    mass = both.of_types(np.array([True, True]))
    between = (mass * (both.below(shifts[-1:]) - both.below(shifts[:1]))).sum()
    assert between == pytest.approx(np.trapezoid(both.density(mass, shifts)[0], shifts), abs=1e-4)
    plain = 0.6 * laplace.cdf(shifts[[0, -1]], 16, 2) + 0.4 * laplace.cdf(shifts[[0, -1]], 232, 2)
    assert between == pytest.approx(np.diff(plain)[0], abs=1e-6)


def test_a_redshift_picks_the_type_that_fits_there_unless_none_does():
    both, placed = posterior((3, 0, 0.9), (30, 1, 0.1)), np.array([True, True])

    def first_type(low, high):
        return both.narrowed(np.array([low]), np.array([high]), placed).mass[0, :, 0].sum()

    assert first_type(230.0, 234.0) < 0.01 and first_type(14.0, 18.0) > 0.99
    assert first_type(100.0, 104.0) == pytest.approx(0.9) == first_type(np.nan, np.nan)


@given(st.floats(-16, 16), st.integers(0, 100))
def test_the_flux_scale_changes_no_channel(power, seed):
    flux = np.random.default_rng(seed).normal(1, 0.5, 500)
    rows = [on_grid(Spectrum(np.linspace(4000, 8000, 500), flux * k), GRID.edges) for k in (1, 10**power)]
    np.testing.assert_allclose(*GRID.channels(np.array(rows)), atol=1e-4)


@given(st.integers(-1200, 1200))
def test_moving_a_row_is_a_redshift(shift):
    row = moved(GRID.wavelength[None], np.array([shift]))[0]
    known = np.isfinite(row)
    assert known.sum() == max(1000 - abs(shift), 0)
    np.testing.assert_allclose(row[known] * (1 + GRID.redshift_of(shift)), GRID.wavelength[known])


@pytest.mark.parametrize(
    ("label", "types"),
    [
        *((name, [name]) for name in TYPES),
        ("SN Ia-91bg-like", ["Ia-91bg"]),
        ("SN Iax[02cx-like]", ["Iax"]),
        ("Ia-02es", ["Ia-peculiar"]),
        ("QSO", ["quasar"]),
        ("Type II-P", ["II"]),
        ("sn iin", ["IIn"]),
        ("HV", ["Ia-normal"]),
        ("SN Ia", ["Ia-normal", "Ia-91T", "Ia-91bg", "Iax", "Ia-CSM", "Ia-peculiar"]),
        ("Ib/c", ["Ib", "Ic", "Ic-BL", "IIb"]),
        ("G2V", []),
    ],
)
def test_labels(label, types):
    assert list(types_of(label)) == types


def test_groups_of_labels():
    assert [group_of(label) for label in ("SN Ia", "Ib/c", "SLSN", "mine")] == ["Ia", "stripped", "SLSN", "mine"]
    assert span_several_groups(["Ia", "II", ""]) and not span_several_groups(["N", "91T", "star"])
    assert not span_several_groups(["Ia", "II", "A", "F"])


def test_no_typical_spectrum_gives_an_object_away():
    """One object has many clean spectra with a mark of its own."""
    flux, objects = np.ones((44, 1000), np.float32), np.minimum(np.arange(44), 4)
    flux[:4] += np.random.default_rng(0).normal(0, 0.01, (4, 1000))
    flux[4:, 500] = 2
    flux[0, 800:] = np.nan
    zeros = np.zeros(44)
    typical = calibration._typical(TyperExamples(flux, zeros, zeros, zeros, np.ones((44, 1)), objects, ["II"]), zeros)
    assert typical[:, GRID.rest_bins == 500] == pytest.approx(0.2, abs=0.02)
    assert np.isnan(typical[:, GRID.rest_bins >= 800]).all()


def test_the_weights_are_small_and_know_every_type():
    assert sum(path.stat().st_size for path in SHIPPED.parent.glob("*.npz")) < 20e6 and shipped().types == list(TYPES)
