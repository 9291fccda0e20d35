import numpy as np
import pytest

from shrinkwise.bases.specs import Legendre, Monomial, Orthonormal, Spline
from shrinkwise.errors import InputError


@pytest.mark.parametrize("spec", [Legendre, Monomial, Orthonormal, Spline])
@pytest.mark.parametrize("count", [-1, 2.5, True, "3", None, 10**9])
def test_bad_counts_are_refused(spec, count):
    with pytest.raises(InputError, match="whole number"):
        spec(count)


@pytest.mark.parametrize("domain", [(1, 1), (2, 1), (0, np.inf), (0, 1, 2), [(0, 1), (0, 2)], "ab", 3])
def test_bad_domains_are_refused(domain):
    with pytest.raises(InputError, match="one pair"):
        Legendre(3, domain=domain)


@pytest.mark.parametrize("knots", [[1, 1], [0, np.nan], [[1, 2]], range(501)])
def test_bad_knots_are_refused(knots):
    with pytest.raises(InputError, match="different finite positions"):
        Spline(knots)


def test_a_flag_must_be_boolean():
    with pytest.raises(InputError, match="interactions must be True or False"):
        Monomial(2, "no")


def test_specs_are_values():
    assert {Legendre(np.int64(3), np.array([0, 1]))} == {Legendre(3, (0.0, 1.0))}
    assert Spline(np.array([3, 1])) == Spline([1.0, 3.0])
