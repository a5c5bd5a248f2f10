import json

import numpy as np
import pyproj
import pytest
import shapefile
import xarray as xr
from climate_files import dates, field, save

import climbma as cb
from climbma.data import expand_regions, regional_mean, select_region


def world(west=0):
    lon = np.arange(west + 5.0, west + 360, 10)
    return field(dates(periods=2), (250 + lon % 360 / 10)[None, None], lat=np.arange(85.0, -90, -10), lon=lon)


def ring(west, east, south, north):
    return [[west, south], [west, north], [east, north], [east, south], [west, south]]


def geojson(path, **rings):
    features = [
        {
            "type": "Feature",
            "properties": {"kind": "land", "NAME": name},
            "geometry": {"type": "MultiPolygon", "coordinates": [[r] for r in own]},
        }
        for name, own in rings.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("west", [0, -180])
@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([-20, 20], [-15, -5, 5, 15]),
        ([340, 20], [-15, -5, 5, 15]),
        ([170, -160], [175, 185, 195]),
        ([170, 200], [175, 185, 195]),
    ],
)
def test_a_box_takes_the_same_cells_in_either_convention(west, box, expected):
    region = {"lat": [-10, 20], "lon": box}
    forecast = cb.open_ensemble(world(west), region=region).forecast
    assert forecast.lon.values.tolist() == expected
    assert forecast.lat.values.tolist() == [-5, 5, 15]
    np.testing.assert_allclose(forecast[0, 0, 0], 250 + np.array(expected) % 360 / 10)
    np.testing.assert_array_equal(select_region(cb.open_ensemble(world(west)), region).forecast, forecast)


@pytest.mark.parametrize(
    ("region", "message"),
    [
        ({"lat": [1, 2], "lon": [1, 2]}, "holds no cell"),
        ({"lat": [0, 100]}, "south, north"),
        ({"latt": [0, 10]}, "Did you mean 'lat'"),
        ("MEDD", "Did you mean 'MED'"),
        ("nowhere.geojson", "no file matches"),
    ],
)
def test_bad_regions_are_refused(region, message):
    with pytest.raises(cb.InputError, match=message):
        cb.open_ensemble(world(), region=region)


def test_polygons_cross_the_date_line_split_or_not(tmp_path):
    path = geojson(
        tmp_path / "r.geojson", split=[ring(160, 180, 0, 20), ring(-180, -170, 0, 10)], jump=[ring(170, -170, 0, 10)]
    )
    regions = expand_regions(path)
    assert list(regions) == ["split", "jump"]
    split = cb.open_ensemble(world(-180), region=regions["split"]).forecast[0, 0]
    np.testing.assert_array_equal(split, [[266.5, 267.5, 268.5], [266.5, 267.5, np.nan]])
    assert cb.open_ensemble(world(), region=regions["jump"]).lon.values.tolist() == [175, 185]


def test_neighbouring_polygons_share_no_cell_and_lose_none(tmp_path):
    path = geojson(tmp_path / "r.geojson", a=[ring(0, 15, 0, 30)], b=[ring(15, 40, 0, 30)])
    counts = [int(select_region(world().tas[0], spec).count()) for spec in expand_regions(path).values()]
    assert sum(counts) == select_region(world().tas[0], path).count() == 12


def test_a_projected_shapefile_is_brought_to_degrees(tmp_path):
    crs = pyproj.CRS(3857)
    to_metres = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    with shapefile.Writer(str(tmp_path / "basin")) as writer:
        writer.field("name", "C")
        writer.poly([[to_metres.transform(*point) for point in ring(10, 30, 40, 50)]])
        writer.record("upper")
    with pytest.raises(cb.InputError, match="not longitudes and latitudes"):
        select_region(world(), tmp_path / "basin.shp")
    (tmp_path / "basin.prj").write_text(crs.to_wkt("WKT1_ESRI"))
    cut = select_region(world(), {"path": tmp_path / "basin.shp", "name": "Upper"})
    assert (cut.lat.values.tolist(), cut.lon.values.tolist()) == ([45], [15, 25])


def test_a_mask_on_another_grid_gives_regions_by_code(tmp_path):
    attrs = {"flag_values": [1, 2], "flag_meanings": "west east"}
    mask = xr.Dataset({"zone": (("lat", "lon"), [[1, 2], [0, 2]], attrs)}, {"lat": [10.0, 30.0], "lon": [-10.0, 10.0]})
    path = save(mask, tmp_path / "mask.nc")
    regions = expand_regions(path)
    assert {name: int(select_region(world().tas[0], spec).count()) for name, spec in regions.items()} == {
        "west": 4,
        "east": 8,
    }
    assert cb.open_ensemble(world(), region=path).forecast[0, 0].count() == 12
    with pytest.raises(cb.InputError, match="no code 7"):
        select_region(world(), {"path": path, "code": 7})


def test_regional_means_weigh_valid_cells_by_area():
    assert regional_mean(field(values=np.array([[[np.nan, 2, 4]]]), lat=[0.0], lon=[0.0, 1, 2]).tas)[0] == 3
    assert regional_mean(field(values=np.array([[[0.0], [3.0]]]), lat=[0.0, 60.0], lon=[0.0]).tas)[0] == pytest.approx(
        1
    )


def test_a_country_s_name_is_refused_with_what_to_give():
    with pytest.raises(cb.InputError, match="give its polygon file"):
        cb.open_ensemble(field(), region="Kenya")
