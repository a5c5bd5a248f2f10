"""Small archives in every layout of cells, and a reader of the pages that are made from them."""

import json
from html.parser import HTMLParser

import numpy as np
import xarray as xr

import climbma as cb

LAT, LON = {"units": "degrees_north"}, {"units": "degrees_east"}
GRID = {"lat": ("lat", np.arange(-8.0, 0, 2), LAT), "lon": ("lon", np.arange(30.0, 40, 2), LON)}
_J, _I = np.mgrid[0:4, 0:5]
CELLS = {
    "grid": GRID,
    "single": {},
    "stations": {
        "station": ("station", ["Arusha", "Dodoma", "<i>Mbeya</i>"]),
        "lat": ("station", [-3.4, -6.2, -8.9], LAT),
        "lon": ("station", [36.7, 35.7, 33.5], LON),
    },
    "curvilinear": {"lat": (("y", "x"), 45 + _J - 0.2 * _I, LAT), "lon": (("y", "x"), 5 + _I + 0.3 * _J, LON)},
}
NOISE = {"good": 0.3, "fair": 1.5, "poor": 4.0}


def dates(first, last, unit):
    return np.arange(str(first), str(last + 1), dtype=f"datetime64[{unit}]").astype("datetime64[s]")


def run(folder, cells="grid", noise=NOISE, unit="Y", leads=0, future=False, skilful=True, **keys):
    """Write an archive and run a recipe on it. Returns the summaries."""
    rng = np.random.default_rng(0)
    time = dates(1981, 2100 if future else 2021, unit) if unit == "Y" else dates(2009, 2021, unit)
    layout = xr.Dataset(coords={"time": time, **CELLS[cells]})

    def weather():
        return xr.DataArray(rng.normal(size=tuple(layout.sizes.values())), layout.coords, tuple(layout.sizes))

    def save(name, values):
        values = (280 + values).assign_attrs(units="K", long_name="air temperature")
        values.to_dataset(name="tas").to_netcdf(folder / f"{name}.nc")
        return f"{name}.nc"

    signal, past = weather(), {"time": slice(None, "2020")}
    warming = ((layout.time.dt.year - 1950) / 150) ** 2 * future
    recipe = {"obs": save("obs", (0.1 * signal + 5 * warming if future else signal).sel(past)), "models": {}}
    for k, (name, size) in enumerate(noise.items()):
        model = 0.1 * weather() + size * warming if future else skilful * signal + size * weather()
        if leads:
            model = xr.concat([model.shift(time=-lead) + lead * weather() for lead in range(leads)], "lead")
            model = model.rename(time="init").assign_coords(lead=("lead", range(leads), {"units": "months"}))
        recipe["models"][name] = save(f"model{k}", model)
    if keys.pop("new", False):
        keys["predict"] = {"models": dict(list(recipe["models"].items())[:-1]), "period": [2021, 2021]}
    if future:
        keys["change"] = {"baseline": [1995, 2014], "period": [2081, 2100]} | keys.get("change", {})
    (folder / "recipe.yaml").write_text(json.dumps(recipe | keys))
    return cb.run(folder / "recipe.yaml", workers=1)


class Page(HTMLParser):
    """A page's elements, as (tag, attributes), and the text that a reader sees."""

    def __init__(self, path):
        super().__init__()
        self.elements, self._pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        self._pieces.append(" " * (tag in ("td", "th")))

    def handle_data(self, data):
        self._pieces.append(data * (not self.elements or self.elements[-1][0] != "style"))

    def values(self, tag, attribute):
        return [attrs.get(attribute) for name, attrs in self.elements if name == tag]
