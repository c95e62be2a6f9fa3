"""Make and check filtered chunks with libhdf5.

    python chunks.py make COUNT OUT.json.gz   chunks of about COUNT elements, as libhdf5 stores them
    python chunks.py check COUNT IN.json.gz   libhdf5 reads the given chunks in place of its own

chunks.json.gz is the output of `make 300`. Needs h5py, hdf5plugin and NumPy.
"""

import base64
import gzip
import json
import sys
from collections.abc import Iterator
from typing import Any

import h5py
import hdf5plugin
import numpy as np

Case = tuple[str, Any, dict[str, Any]]  # name, values, arguments of create_dataset


def wave(count: int, dtype: str) -> Any:
    """A slow wave with noise, a flat stretch and a stretch of zeros."""
    rng = np.random.default_rng(count)
    values = 60 + 50 * np.sin(np.arange(count) / 40) + rng.uniform(-2, 2, count)
    values[count // 2 : count * 5 // 8] = 17
    values[count * 3 // 4 :] = rng.random(count - count * 3 // 4) < 0.03
    return values.astype(dtype)


def compressors(count: int) -> Iterator[Case]:
    options: dict[str, Any] = {
        "gzip": {"compression": "gzip", "shuffle": True},
        "gzip9-fletcher": {"compression": 9, "fletcher32": True},
        "fletcher": {"fletcher32": True},
        "zstd": {**hdf5plugin.Zstd(3), "shuffle": True},
        "lzf": {"compression": "lzf", "shuffle": True},
        "lz4": hdf5plugin.LZ4(),
        "lz4-blocks": hdf5plugin.LZ4(nbytes=100),
        "bzip2": hdf5plugin.BZip2(),
        "szip-nn": {"compression": "szip", "compression_opts": ("nn", 8)},
        "szip-ec": {"compression": "szip", "compression_opts": ("ec", 18)},
        "bitshuffle-blocks": hdf5plugin.Bitshuffle(nelems=64),
    }
    for codec in ("none", "lz4", "zstd"):
        options[f"bitshuffle-{codec}"] = hdf5plugin.Bitshuffle(cname=codec)
    for codec in ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"):
        for shuffle in range(3):
            options[f"blosc-{codec}-{shuffle}"] = hdf5plugin.Blosc(codec, 5, shuffle)
    for i, (name, arguments) in enumerate(options.items()):
        types = ["u1", ">i2", "<f4", "<f8", "<u2", ">i4"]
        if not name.startswith("szip") and name not in ("fletcher", "gzip", "zstd"):
            types = types[i % 3 : i % 3 + 2]
        if "snappy" in name:
            types = [">i2", "<f8"]  # Blosc gives up on a lone Snappy stream; see below
        for j, dtype in enumerate(types):
            n = count | 1 if j % 2 == 0 else count // 8 * 8
            values = wave(n, dtype)
            if name.startswith("blosc"):
                # hdf5plugin 6.0 crashes on a chunk that Blosc cannot shrink.
                values = np.concatenate([values, np.zeros(400, dtype)]).astype(dtype)
            yield f"{name} {dtype}", values, dict(arguments)
    yield "gzip S3", wave(count, "u1").astype("S3"), options["gzip"]
    yield "szip zeros", np.zeros(count * 8, "<i2"), options["szip-nn"]
    noise = np.random.default_rng(0).integers(0, 256, count, "u1")
    for name in ("lzf", "lz4"):
        yield f"{name} noise", noise, dict(options[name])
    if count > 10000:
        repeats = np.resize(np.repeat(noise[:601], 16), count)
        yield "blosclz far", repeats, dict(hdf5plugin.Blosc("blosclz", 9, 0))


def scale_offset(count: int) -> Iterator[Case]:
    for dtype in ("u1", "i1", ">i2", "<i4", ">u4", "<i8", "<f4", ">f4", "<f8", ">f8"):
        values = wave(count, dtype)
        if values.dtype.kind != "u":
            values -= 9
        digits = 2 if values.dtype.kind == "f" else 0
        yield f"scaleoffset {dtype}", values, {"scaleoffset": digits}
        yield (
            f"scaleoffset fill {dtype}",
            values,
            {"scaleoffset": digits, "fillvalue": 8},
        )
    wide = np.resize([-(2**15), 2**15 - 1, 5], count).astype(">i2")
    yield "scaleoffset full", wide, {"scaleoffset": 0}
    yield "scaleoffset unchanged", wide, {"scaleoffset": 16}
    yield "scaleoffset fixed", wave(count, "<i4"), {"scaleoffset": 9}
    yield "scaleoffset constant", np.full(count, 3, "<i4"), {"scaleoffset": 0}
    yield "scaleoffset empty", np.zeros(count, "<f4"), {"scaleoffset": 1}


def narrow(base: Any, precision: int, offset: int, size: int = 0) -> Any:
    datatype = base.copy()
    datatype.set_precision(precision)
    datatype.set_offset(offset)
    if size:
        datatype.set_size(size)
    return datatype


def nbit_types() -> dict[str, Any]:
    h5t = h5py.h5t
    record = h5t.create(h5t.COMPOUND, 20)
    record.insert(b"a", 0, narrow(h5t.STD_I32BE, 17, 4))
    record.insert(b"b", 5, h5t.array_create(narrow(h5t.STD_U16LE, 9, 2), (3,)))
    record.insert(b"c", 11, h5t.py_create(np.dtype("S5")))
    record.insert(b"d", 16, h5t.IEEE_F32LE)
    return {
        "i32": narrow(h5t.STD_I32LE, 17, 4),
        "u64": narrow(h5t.STD_U64BE, 61, 1),
        "u24": narrow(h5t.STD_U32LE, 13, 6, 3),
        "full": h5t.STD_I16LE,
        "record": record,
        "records": h5t.array_create(record, (2,)),
    }


def datasets(file: Any, count: int, write: bool) -> Iterator[tuple[str, Any]]:
    """Datasets of one chunk each."""
    for name, values, options in [*compressors(count), *scale_offset(count)]:
        dataset = file.create_dataset(
            name, values.shape, values.dtype, chunks=values.shape, **options
        )
        if write:
            dataset[...] = values
        dataset.id.close()
        yield name, file[name].id
    for kind, datatype in nbit_types().items():
        name, n = f"nbit {kind}", count // 4
        plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        plist.set_chunk((n,))
        plist.set_filter(h5py.h5z.FILTER_NBIT, h5py.h5z.FLAG_OPTIONAL)
        space = h5py.h5s.create_simple((n,))
        dataset = h5py.h5d.create(file.id, name.encode(), datatype, space, plist)
        noise = np.random.default_rng(0).integers(0, 256, n * datatype.get_size(), "u1")
        if write:
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, noise, datatype)
        dataset.close()
        yield name, h5py.h5d.open(file.id, name.encode())


def read_bytes(dataset: Any) -> bytes:
    datatype = dataset.get_type()
    raw = np.zeros(dataset.shape[0] * datatype.get_size(), "u1")
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, raw, datatype)
    return bytes(raw.tobytes())


def describe(name: str, dataset: Any) -> dict[str, Any]:
    plist = dataset.get_create_plist()
    filters = [plist.get_filter(i) for i in range(plist.get_nfilters())]
    mask, stored = dataset.read_direct_chunk((0,))
    return {
        "Name": name,
        "Filters": [
            {"ID": f[0], "Optional": bool(f[1] & 1), "Params": f[2]} for f in filters
        ],
        "Count": dataset.shape[0],
        "Mask": mask,
        "Stored": base64.b64encode(stored).decode(),
        "Raw": base64.b64encode(read_bytes(dataset)).decode(),
    }


def check(file: Any, name: str, dataset: Any, chunk: dict[str, Any]) -> None:
    dataset.write_direct_chunk((0,), base64.b64decode(chunk["Stored"]), chunk["Mask"])
    dataset.close()
    try:
        if read_bytes(h5py.h5d.open(file.id, name.encode())) != base64.b64decode(
            chunk["Raw"]
        ):
            print(f"{name}: values differ")
    except OSError as error:
        print(f"{name}: {error}")


def main(command: str, count: str, path: str) -> None:
    with h5py.File("chunks", "w", driver="core", backing_store=False) as file:
        made = datasets(file, int(count), write=command == "make")
        if command == "make":
            text = json.dumps([describe(*pair) for pair in made])
            with open(path, "wb") as out:
                out.write(
                    gzip.compress(text.encode(), 9 if int(count) < 1000 else 0, mtime=0)
                )
            return
        with gzip.open(path) as given:
            chunks = {chunk["Name"]: chunk for chunk in json.load(given)}
        for name, dataset in made:
            if name in chunks:
                check(file, name, dataset, chunks.pop(name))
        for name in chunks:
            print(f"{name}: no such case")


if __name__ == "__main__":
    main(*sys.argv[1:])
