"""Write a file with every kind of chunk index, and print what libhdf5 says is in it.

    python generate.py indexes.h5 latest 8 sparse > indexes.json

The arguments are the path, the format version, the width of an address, and sparse or dense.
"""

import itertools
import json
import math
import random
import sys
import zlib
from typing import Any

import h5py
import numpy as np

Shape = tuple[int, ...]

# Name: shape, maximum shape and chunk.
DATASETS: dict[str, tuple[Shape, tuple[int | None, ...], Shape]] = {
    "single": ((3, 5), (3, 5), (3, 5)),
    "implicit": ((5, 7), (9, 12), (2, 3)),
    "fixed": ((9, 7), (11, 20), (2, 3)),
    "fixed-paged": ((50, 90), (50, 100), (1, 2)),
    "extensible": ((2500, 3), (None, 4), (1, 2)),
    "extensible-middle": ((3, 40, 5), (4, None, 7), (1, 2, 2)),
    "extensible-last": ((3, 700), (5, None), (2, 1)),
    "extensible-paged": ((280_000,), (None,), (2,)),
    "tree": ((80, 130), (None, None), (1, 2)),
    "tree-huge": ((1 << 30, 1 << 30), (None, None), (1, 2)),
}


def choose(name: str, grid: Shape, dense: bool) -> list[Shape]:
    """Return the tiles to write, in row-major order."""
    total = math.prod(grid)
    if name == "implicit" or (dense and total < 10_000):
        return list(itertools.product(*map(range, grid)))
    rng = random.Random(total)
    count = min(total, 200 if name == "tree" else 2)
    numbers = {0, total - 1, *rng.sample(range(total), count)}
    if name == "fixed-paged":  # leaves the middle page unwritten
        numbers = {0, 1, total - 1}
    return [tuple(map(int, np.unravel_index(n, grid))) for n in sorted(numbers)]


def write(file: h5py.File, name: str, filtered: bool, dense: bool) -> list[Shape]:
    """Create a dataset, and return the offsets of its chunks."""
    shape, maxshape, chunk = DATASETS[name]
    dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if name == "implicit":
        dcpl.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    dataset = file.create_dataset(
        name + "-gzip" * filtered,
        shape,
        "<i4",
        maxshape=maxshape,
        chunks=chunk,
        compression="gzip" if filtered else None,
        dcpl=dcpl,
    )
    grid = tuple(-(-n // c) for n, c in zip(shape, chunk))
    offsets = [
        tuple(t * c for t, c in zip(tile, chunk)) for tile in choose(name, grid, dense)
    ]
    for i, offset in enumerate(offsets):
        data = np.full(chunk, i + 1, "<i4").tobytes()
        skip = filtered and i % 3 == 1
        stored = zlib.compress(data) if filtered and not skip else data
        dataset.id.write_direct_chunk(offset, stored, int(skip))
    return offsets


def describe(dataset: h5py.Dataset, offsets: list[Shape]) -> list[dict[str, Any]]:
    """Return each chunk as libhdf5 finds it."""
    chunks = []
    for offset in offsets:
        mask, data = dataset.id.read_direct_chunk(offset)
        tile = [o // c for o, c in zip(offset, dataset.chunks)]
        chunks.append({"Tile": tile, "Mask": mask, "CRC": zlib.crc32(data)})
    return chunks


def main(path: str, version: str, width: str, density: str) -> None:
    """Write the file and print its listing."""
    fcpl = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    fcpl.set_sizes(int(width), 8)
    fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    fapl.set_libver_bounds(
        getattr(h5py.h5f, "LIBVER_" + version.upper()), h5py.h5f.LIBVER_LATEST
    )
    fapl.set_alignment(
        100, 64
    )  # a header that starts at the end of a sector cannot be edited
    written = {}
    with h5py.File(
        h5py.h5f.create(path.encode(), h5py.h5f.ACC_TRUNC, fcpl, fapl)
    ) as file:
        for name, filtered in itertools.product(DATASETS, (False, True)):
            if not (filtered and name == "implicit"):
                written[name + "-gzip" * filtered] = write(
                    file, name, filtered, density == "dense"
                )
    listing = {}
    with h5py.File(path) as file:
        for name, offsets in written.items():
            assert file[name].id.get_num_chunks() == len(offsets), name
            listing[name] = describe(file[name], offsets)
    json.dump(listing, sys.stdout, separators=(",", ":"))


if __name__ == "__main__":
    main(*sys.argv[1:])
