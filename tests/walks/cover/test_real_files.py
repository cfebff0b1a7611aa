import pytest

import graphwalks as gw


@pytest.mark.parametrize(
    "name", ["foodweb-baydry.konect", "polblogs.gml", "PowerGrid.gml", "minnesota.smat"]
)
def test_estimate_lies_within_bounds(name, real_data):
    chain = gw.largest_component(gw.Chain.read(real_data / "graphs" / name))
    lower, upper = gw.cover_time_bounds(chain)
    low, high = gw.cover_time(chain, rng=1).confidence_interval()
    assert lower <= high <= 1.021 * low and low <= upper <= 15 * lower
