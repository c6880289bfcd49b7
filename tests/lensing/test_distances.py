import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM

from lenstune.lensing.distances import einstein_radius


@pytest.mark.parametrize(
    ("lens", "source", "radius"), [(0.5, 1.0, 1.66), (0.6, 0.8, 1.11), (0.4, 1.2, 2.08)]
)
def test_einstein_radius_of_1e12_solar_masses(lens, source, radius):
    assert einstein_radius(1e12, lens, source) == pytest.approx(radius, abs=0.006)


def test_the_ring_encloses_the_critical_density():
    cosmology = FlatLambdaCDM(H0=70, Om0=0.3)
    to_lens, to_source = cosmology.angular_diameter_distance([0.2345, 2.71])
    between = to_source - to_lens * 1.2345 / 3.71
    density = constants.c**2 / (4 * 3.14159265 * constants.G) * to_source / (to_lens * between)
    radius = to_lens * units.arcsec.to(units.rad, einstein_radius(3e11, 0.2345, 2.71))
    assert (3.14159265 * radius**2 * density).to_value(units.M_sun) == pytest.approx(3e11, rel=1e-5)
