"""The other side of main.rs: `peer.py TASK FOLDER` writes or checks files."""

import itertools
import sys
from pathlib import Path
from typing import Any, Literal

import netCDF4
import numpy as np
import numpy.typing as npt
import xarray as xr


def numbered() -> npt.NDArray[np.float64]:
    """Return the test field, indexed [k, j, i]."""
    k, j, i = np.indices((2, 3, 5), dtype=np.float64)
    return np.asarray(i + 10 * j + 100 * k)


def check(folder: Path) -> None:
    np.testing.assert_array_equal(np.load(folder / "kji.npy"), numbered(), strict=True)
    np.testing.assert_array_equal(np.load(folder / "ijk.npy"), numbered().T, strict=True)
    with xr.open_dataset(folder / "run.nc") as run:
        assert run.attrs["title"] == 'θ "quoted"'
        assert run.u.dims == ("time", "z", "y", "x")
        assert (run.u.units, run.y.units) == ("m s-1", "km")
        assert run.u.isel(time=0).isnull().all()
        np.testing.assert_array_equal(run.u.sel(time="2000-01-01T06:00"), numbered())
        np.testing.assert_array_equal(run.y, [0.5, 1.5, 2.5])
        np.testing.assert_array_equal(run.land.values, np.arange(5) > 2, strict=True)


def write_npy(folder: Path) -> None:
    kinds = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
    layouts = [np.ascontiguousarray, np.asfortranarray]
    for index, (kind, order, layout) in enumerate(itertools.product(kinds, "<>", layouts)):
        np.save(folder / f"{index}-{kind}.npy", layout(numbered().astype(order + kind)))


def encoded_dataset() -> xr.Dataset:
    """Return the test field at time 1, in every order of dimensions and several encodings."""
    plain = xr.DataArray([0 * numbered(), numbered()], dims=("time", "z", "y", "x"))
    gap = plain.where(plain != 124)
    data = xr.Dataset(attrs={"version": 2.5})
    for order in itertools.permutations("xyz"):
        data["".join(order)] = plain.transpose("time", *order)
    data["ensemble"] = plain.expand_dims("member", axis=2)
    encodings: dict[str, dict[str, Any]] = {
        "single": {"dtype": "f4"},
        "packed_gap": {"dtype": "i2", "scale_factor": 0.25, "add_offset": 50.0, "_FillValue": -999},
        "unsigned_gap": {"dtype": "i1", "_Unsigned": "true", "scale_factor": 0.5, "_FillValue": -1},
        "filled_gap": {"dtype": "f4", "_FillValue": 1e20},
        "missing_gap": {"_FillValue": None, "missing_value": -9999.0},
    }
    for name, encoding in encodings.items():
        data[name] = gap if name.endswith("gap") else plain
        data[name].encoding = encoding
    return data


def write_netcdf(folder: Path) -> None:
    data = encoded_dataset()
    formats: list[Any] = ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA", "NETCDF4"]
    for name in formats:
        path = folder / f"{name}.nc"
        data.to_netcdf(path, format=name, engine="netcdf4", unlimited_dims=["time"])
    with netCDF4.Dataset(folder / "NETCDF4.nc", "a") as file:
        big = file.createVariable("big", ">f8", ("z", "time", "y", "x"), endian="big", zlib=True)
        big[:, 1] = numbered()
    data.to_netcdf(folder / "scipy.nc", engine="scipy")


def write_short_records(folder: Path) -> None:
    """Write a lone record variable, whose records the classic formats do not pad."""
    data = xr.Dataset({"flag": (("time", "x"), np.ones((9, 3), dtype="i1"))})
    engines: list[Literal["netcdf4", "scipy"]] = ["netcdf4", "scipy"]
    for engine in engines:
        path = folder / f"{engine}.nc"
        data.to_netcdf(path, format="NETCDF3_CLASSIC", engine=engine, unlimited_dims=["time"])


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (check, write_npy, write_netcdf, write_short_records)}
    tasks[sys.argv[1]](Path(sys.argv[2]))
