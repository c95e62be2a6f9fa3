"""Check that each HDF5 file in the first folder has an equal in the second, apart from the patch index."""

import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np


def values(file: Any, data: Any) -> object:
    """Return data as plain values, with what each reference leads to."""
    if isinstance(data, h5py.Empty):
        return None
    if isinstance(data, h5py.RegionReference):
        return file[data].name, file[data][data].tolist()
    if isinstance(data, h5py.Reference):
        return file[data].name
    array = np.asarray(data)
    if array.dtype == object and array.ndim:
        return [values(file, item) for item in array]
    return array.tolist()


def describe(stored: Any) -> object:
    """Return a type with the order of its members, which H5Tequal ignores."""
    if isinstance(stored, (h5py.h5t.TypeEnumID, h5py.h5t.TypeCompoundID)):
        return [stored.get_member_name(i) for i in range(stored.get_nmembers())], stored
    if isinstance(stored, h5py.h5t.TypeStringID):
        return stored.get_cset(), stored.get_strpad(), stored
    return stored


def facts(file: Any) -> dict[str, object]:
    """Return everything that must be equal, by path."""
    found: dict[str, object] = {}

    def visit(path: str, item: Any) -> None:
        found[path] = type(item)
        if isinstance(item, h5py.Dataset):
            filters = item.shuffle, item.compression, item.compression_opts
            found[path] = (
                describe(item.id.get_type()),
                item.shape,
                item.maxshape,
                filters,
                values(file, item[()]),
            )
        for name in set(item.attrs) - {"_h5_patches"}:
            attr = item.attrs.get_id(name)
            found[f"{path}@{name}"] = (
                describe(attr.get_type()),
                attr.shape,
                values(file, item.attrs[name]),
            )

    visit("/", file)
    file.visititems(visit)
    return found


def main() -> None:
    """Compare the folders that the arguments name."""
    originals = sorted(Path(sys.argv[1]).glob("*.h5"))
    assert [p.name for p in originals] == sorted(
        p.name for p in Path(sys.argv[2]).iterdir()
    )
    for original in originals:
        with (
            h5py.File(original, "r") as a,
            h5py.File(Path(sys.argv[2], original.name), "r") as b,
        ):
            want, got = facts(a), facts(b)
            for key in want.keys() | got.keys():
                assert want.get(key) == got.get(key), (
                    original.name,
                    key,
                    want.get(key),
                    got.get(key),
                )
    print(len(originals))


main()
