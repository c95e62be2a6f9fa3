"""Reads and edits the files of the crash tests with libhdf5: peer.py COMMAND INPUT.json."""

import contextlib
import json
import sys
import traceback
import zlib
from typing import Any

import h5py
import numpy as np

with contextlib.suppress(ImportError):
    import hdf5plugin  # noqa: F401

Json = dict[str, Any]
TYPES = {
    "number": np.dtype("<i4"),
    "text": h5py.string_dtype(),
    "reference": h5py.ref_dtype,
}
FILTERS: dict[str, Json] = {
    "": {},
    "gzip": {"compression": "gzip"},
    "shuffle": {"shuffle": True, "compression": "gzip"},
    "fletcher32": {"fletcher32": True},
    "lzf": {"compression": "lzf"},
    "scaleoffset": {"scaleoffset": 0},
}


def crc(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def id_of(obj: Any) -> int:
    return int(obj.attrs.get("id", 0))


def digest(f: Any, values: Any, dtype: Any) -> str:
    flat = values.ravel()
    if dtype.names:
        return crc(
            "".join(digest(f, flat[name], dtype[name]) for name in dtype.names).encode()
        )
    if h5py.check_string_dtype(dtype):
        return crc(
            b"".join(
                (v.encode() if isinstance(v, str) else v or b"") + b";" for v in flat
            )
        )
    if h5py.check_ref_dtype(dtype):
        return crc(
            np.array([id_of(f[ref]) + 1 if ref else 0 for ref in flat], "<i4").tobytes()
        )
    if h5py.check_vlen_dtype(dtype):
        return crc(
            "".join(crc(np.asarray(v, "<i4").tobytes()) + ";" for v in flat).encode()
        )
    return crc(flat.astype("<i4").tobytes())


def decodable(dataset: Any) -> bool:
    plist = dataset.id.get_create_plist()
    return all(
        h5py.h5z.filter_avail(plist.get_filter(i)[0])
        for i in range(plist.get_nfilters())
    )


def add(f: Any, view: dict[int, Json], obj: Any) -> int:
    number = id_of(obj)
    if number in view:
        return number
    attrs = obj.attrs
    seen: Json = {"Links": {}}
    seen["Attrs"] = {
        name: digest(f, attrs[name], attrs.get_id(name).dtype)
        for name in attrs
        if name != "id"
    }
    view[number] = seen
    if isinstance(obj, h5py.Dataset):
        seen["Shape"] = obj.shape
        seen["Digest"] = digest(f, obj[...], obj.dtype) if decodable(obj) else "?"
    for name in obj if isinstance(obj, h5py.Group) else ():
        kind = obj.id.links.get_info(name.encode()).type
        if kind == h5py.h5l.TYPE_HARD:
            seen["Links"][name] = f"#{add(f, view, obj[name])}"
        elif kind == h5py.h5l.TYPE_SOFT:
            seen["Links"][name] = "soft " + obj.id.links.get_val(name.encode()).decode()
        else:
            seen["Links"][name] = (
                "external " + b" ".join(obj.id.links.get_val(name.encode())).decode()
            )
    return number


def look(path: str) -> Json:
    view: dict[int, Json] = {}
    try:
        with h5py.File(path, "r") as f:
            add(f, view, f["/"])
    except (OSError, KeyError, RuntimeError, ValueError, TypeError):
        return {"Error": traceback.format_exc(limit=-3)}
    return {"View": view}


def observe(paths: list[str]) -> Json:
    return {path: look(path) for path in set(paths)}


def values(f: Any, op: Json) -> Any:
    codes = op["Codes"]
    if op["Elem"] == "text":
        codes = [str(code) * min(code, 1 + code % 5) for code in codes]
    elif op["Elem"] == "reference":
        codes = [f[op["To"]].ref] * len(codes)
    return np.array(codes, TYPES[op["Elem"]])


def create_dataset(f: Any, op: Json) -> Any:
    options = dict(FILTERS[op["Filter"]])
    if op["Layout"] == "chunked":
        # One unlimited dimension has an index of its own.
        most = [None, 6 if op["Variant"] % 2 else None][: len(op["Shape"])]
        options.update(chunks=tuple(op["Chunk"]), maxshape=tuple(most))
    elif op["Layout"] == "compact":
        options["dcpl"] = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        options["dcpl"].set_layout(h5py.h5d.COMPACT)
    # Without a fill value, libhdf5 shows what unchunked space held before.
    if op["Fill"] or (op["Elem"] == "number" and op["Layout"] != "chunked"):
        options["fillvalue"] = op["Fill"]
    return f.create_dataset(
        op["Path"],
        tuple(op["Shape"]),
        f[op["To"]] if op["To"] else TYPES[op["Elem"]],
        **options,
    )


def set_attribute(obj: Any, name: str, data: Any) -> None:
    """Unlike h5py's own, it does not rename, which upsets libhdf5 1.10's index of creation order."""
    if name in obj.attrs:
        del obj.attrs[name]
    stored = h5py.h5t.py_create(data.dtype, logical=True)
    space = h5py.h5s.create_simple(data.shape)
    h5py.h5a.create(obj.id, name.encode(), stored, space).write(data)


def apply(f: Any, op: Json) -> None:
    kind, path = op["Kind"], op["Path"]
    if kind == "group":
        f.create_group(path, track_order=op["Variant"] % 3 == 0).attrs["id"] = op["ID"]
    elif kind == "type":
        f[path] = TYPES["number"]
        f[path].attrs["id"] = op["ID"]
    elif kind == "dataset":
        create_dataset(f, op).attrs["id"] = op["ID"]
    elif kind in ("write", "append"):
        if kind == "append":
            f[path].resize(op["Start"][0] + op["Shape"][0], axis=0)
        box = tuple(
            slice(start, start + size)
            for start, size in zip(op["Start"], op["Shape"], strict=True)
        )
        f[path][box] = values(f, op).reshape(op["Shape"])
    elif kind == "resize":
        f[path].resize(op["Shape"])
    elif kind == "attr":
        set_attribute(f[path], op["Name"], values(f, op))
    elif kind == "unattr":
        del f[path].attrs[op["Name"]]
    elif kind == "hard":
        f[path] = f[op["To"]]
    elif kind == "soft":
        f[path] = h5py.SoftLink(op["To"])
    elif kind == "external":
        f[path] = h5py.ExternalLink("other.h5", op["To"])
    elif kind == "remove":
        del f[path]
    elif kind == "rename":
        f.move(path, op["To"])


def edit(turns: list[Json]) -> Json:
    failures = {}
    for turn in turns:
        options: Json = {"libver": (turn["Version"], "latest")}
        if turn["Ops"][0]["Kind"] == "create":
            options.update(turn["Creation"] or {}, mode="w")
        try:
            with h5py.File(turn["Path"], **{"mode": "r+", **options}) as f:
                for op in turn["Ops"]:
                    apply(f, op)
        except (OSError, KeyError, RuntimeError, ValueError, TypeError):
            failures[turn["Path"]] = traceback.format_exc(limit=-3)
    return failures


def watch(job: Json) -> list[Json]:
    """Opens a file again and again, until it has a link called stop."""
    looks: list[Json] = []
    links: Json = {}
    while "stop" not in links:
        looks.append(look(job["Path"]))
        links = looks[-1]["View"][0]["Links"] if "View" in looks[-1] else {}
        with open(job["Progress"], "ab") as progress:
            progress.write(b".")
    return looks


COMMANDS: Json = {"observe": observe, "edit": edit, "watch": watch}
with open(sys.argv[2]) as source:
    json.dump(COMMANDS[sys.argv[1]](json.load(source)), sys.stdout)
