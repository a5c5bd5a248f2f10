"""The features of GeoJSON files and shapefiles, and which points they hold."""

import json
import re
import struct
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from climbma.common.errors import InputError, did_you_mean

_NUDGE = 1e-8  # degrees: a centre on a shared border goes to the polygon to its south-west, and to no other


@dataclass(frozen=True)
class Features:
    path: Path
    shapes: list[Any]
    properties: list[dict[str, Any]]

    def column(self, field: str) -> list[str]:
        fields = {key.lower(): key for own in self.properties for key in own}
        if field.lower() not in fields:
            raise InputError(
                f"{self.path}: its features have no property {field!r}. {did_you_mean(field, fields.values())}"
            )
        return [str(own.get(fields[field.lower()], "")).strip() for own in self.properties]

    def names(self, field: str | None = None) -> list[str]:
        """Each feature's name: by `field`, else by the text that best tells the features apart, else its number."""
        if field is not None:
            return self.column(field)
        fields = [key for key, value in self.properties[0].items() if isinstance(value, str)]

        def merit(key: str) -> tuple[int, bool, bool]:
            return len(set(self.column(key))), key.lower() == "acronym", "name" in key.lower()

        worded = [key for key in fields if not "".join(self.column(key)).isdecimal()]
        best = max(worded or self.properties[0], key=merit, default=None)
        if best is None or (merit(best)[0] == 1 < len(self.shapes)):
            return [str(number) for number in range(1, len(self.shapes) + 1)]
        return self.column(best)


def read_features(path: Path) -> Features:
    return _read(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, _version: int) -> Features:
    import shapefile
    import shapely

    try:
        content, crs = _shapefile(path) if path.suffix.lower() in (".shp", ".zip") else _geojson(path)
        features = content.get("features", [content if "geometry" in content else {"geometry": content}])
        features = [own for own in features if re.search("Polygon|Collection", (own["geometry"] or {}).get("type", ""))]
        shapes = [shapely.geometry.shape(own["geometry"]) for own in features]
    except (
        *(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, struct.error, zipfile.BadZipFile),
        *(shapefile.ShapefileException, shapely.errors.ShapelyError),
    ) as error:
        raise InputError(
            f"{path}: cannot be read as GeoJSON or a shapefile in UTF-8 ({error}). Save it again."
        ) from error
    if not shapes:
        raise InputError(f"{path}: holds no polygon. A region needs areas, not points or lines.")
    if crs:
        shapes = _to_degrees(shapes, crs, path)
    west, south, east, north = shapely.total_bounds(shapes)
    if max(-south, north) > 90.01 or max(-west, east) > 540:
        raise InputError(
            f"{path}: its coordinates (x {west:g} to {east:g}, y {south:g} to {north:g}) are not longitudes and "
            "latitudes. Keep its .prj file beside it, or save it in WGS 84."
        )
    return Features(
        path, [_unwrapped(shape) for shape in shapes], [dict(own.get("properties") or {}) for own in features]
    )


def _geojson(path: Path) -> tuple[dict[str, Any], str | None]:
    content = json.loads(path.read_bytes())
    crs = (content.get("crs") or {}).get("properties", {}).get("name")
    return content, None if crs is None or crs.endswith(("CRS84", "4326")) else crs


def _shapefile(path: Path) -> tuple[dict[str, Any], str | None]:
    import shapefile

    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            texts = [archive.read(name).decode() for name in archive.namelist() if name.lower().endswith(".prj")]
    else:
        texts = [prj.read_text() for suffix in (".prj", ".PRJ") if (prj := path.with_suffix(suffix)).exists()]
    with shapefile.Reader(str(path), encodingErrors="replace") as reader:
        records = [record for record in reader.iterShapeRecords() if record.shape and record.shape.points]
        return {"features": [record.__geo_interface__ for record in records]}, texts[0] if texts else None


def _to_degrees(shapes: list[Any], crs: str, path: Path) -> list[Any]:
    import shapely
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        if not (own := CRS(crs)).is_projected:
            return shapes
        transformer = Transformer.from_crs(own, own.geodetic_crs, always_xy=True)
    except ProjError as error:
        raise InputError(f"{path}: its projection is not known ({error}). Save it in WGS 84.") from error
    return list(shapely.transform(shapes, lambda xy: np.column_stack(transformer.transform(*xy.T))))


def _unwrapped(shape: Any) -> Any:
    """A polygon drawn over the date line with a jump, as from 170 to -170, redrawn in 0 to 360."""
    import shapely

    def jumps(ring: Any) -> bool:
        x = shapely.get_coordinates(ring)[:, 0]
        a, b = x[:-1], x[1:]
        return bool(np.any((a * b < 0) & (np.minimum(abs(a), abs(b)) >= 110) & (abs(a - b) < 359.9)))

    parts = [
        shapely.transform(part, lambda xy: xy + np.outer(xy[:, 0] < 0, [360, 0])) if jumps(part.exterior) else part
        for part in shapely.get_parts(shapely.get_parts(shape))
        if part.geom_type == "Polygon"
    ]
    return shapely.MultiPolygon(parts)


def pick_features(path: Path, names: Any, field: str | None) -> list[Any]:
    """The shapes of the features that have one of `names` in any property, or in `field`. All, with no names."""
    features = read_features(path)
    if names is None:
        return features.shapes
    own_names = features.names(field)
    columns = [own_names] if field else [own_names, *map(features.column, features.properties[0])]
    shapes = []
    for name in np.ravel(names).tolist():
        hits = ([i for i, text in enumerate(column) if text.casefold() == str(name).casefold()] for column in columns)
        if (found := next(filter(None, hits), None)) is None:
            raise InputError(f"{path}: has no feature named {name!r}. {did_you_mean(name, own_names)}")
        shapes += [features.shapes[i] for i in found]
    return shapes


def inside(shapes: list[Any], lat: xr.Variable, lon: xr.Variable) -> xr.Variable:
    """Which cells have their centre in any of the shapes."""
    import shapely

    sizes = {**lat.sizes, **lon.sizes}
    y = np.maximum(lat.set_dims(sizes).values - _NUDGE, _NUDGE - 90)
    x = lon.set_dims(sizes).values - _NUDGE / 3
    found = np.zeros(y.shape, bool)
    for shape in shapes:
        west, south, east, north = shape.bounds
        near = (y >= south) & (y <= north) & ~found
        turned = (x[near] - west) % 360 + west
        shapely.prepare(shape)
        hits = shapely.contains_xy(shape, turned, y[near])
        found[near] = hits | shapely.contains_xy(shape, turned + 360, y[near]) if east - west > 360 else hits
    return xr.Variable(tuple(sizes), found)
