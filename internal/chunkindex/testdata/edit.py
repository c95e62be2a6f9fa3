"""Check the first value of each listed chunk, then let libhdf5 add and remove chunks.

The arguments are an HDF5 file and a JSON file of {dataset: [{Tile, Value}]}. It prints the number
of chunks that each dataset ends with.
"""

import json
import sys
from pathlib import Path

import h5py


def main(path: str, listing: str) -> None:
    """Check and edit the file."""
    counts = {}
    with h5py.File(path, "r+") as file:
        for name, chunks in json.loads(Path(listing).read_text()).items():
            dataset = file[name]
            values = {
                tuple(t * n for t, n in zip(c["Tile"], dataset.chunks)): c["Value"]
                for c in chunks
            }
            assert dataset.id.get_num_chunks() == len(values), name
            for offset, value in values.items():
                assert dataset[offset] == value, (name, offset)
            if dataset.size < 20_000:
                shape, data = dataset.shape, dataset[...]
                kept = shape[0] // 3 + 1
                dataset.resize(kept, axis=0)
                assert (dataset[...] == data[:kept]).all(), name
                dataset.resize(shape)
                dataset[...] = data + 1
                file.flush()
                assert (dataset[...] == data + 1).all(), name
            counts[name] = dataset.id.get_num_chunks()
    json.dump(counts, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
