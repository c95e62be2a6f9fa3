"""Describe or edit files with libhdf5: `dump FILE...` or `edit SEED LIBVER FILE...`."""

import random
import sys
from collections.abc import Iterator

import h5py
import numpy as np


def describe(obj: h5py.HLObject, path: str) -> Iterator[str]:
    """Yield a line for obj, for each of its attributes and for all below it."""
    yield f"{path} {type(obj).__name__} {h5py.h5o.get_info(obj.id).rc}"
    for name in sorted(obj.attrs):
        value = obj.attrs[name]
        yield f"{path}@{name} {len(value)} {value[-1]}"
    if isinstance(obj, h5py.Dataset):
        yield f"{path} {obj[...].shape[0]}"
    if isinstance(obj, h5py.Group):
        for name in sorted(obj):
            link = obj.get(name, getlink=True)
            if isinstance(link, h5py.SoftLink):
                yield f"{path}/{name} -> {link.path}"
            else:
                yield from describe(obj[name], f"{path}/{name}")


def edit(file: h5py.File, rng: random.Random) -> None:
    """Add and delete links and attributes at random."""
    for _ in range(200):
        group = file["/"]
        while rng.random() < 0.6:
            inner = [n for n in group if group.get(n, getclass=True, getlink=True) is h5py.HardLink]
            child = group[rng.choice(inner)] if inner else None
            group = child if isinstance(child, h5py.Group) else group
        name, action = f"n{rng.randrange(30)}", rng.randrange(6)
        hard = group.get(name, getclass=True, getlink=True) is h5py.HardLink
        if action < 2:
            attrs = (group[name] if hard else group).attrs
            key = f"a{rng.randrange(14)}"
            if key in attrs:
                del attrs[key]
            if rng.random() < 0.8:
                attrs[key] = np.full(rng.randrange(1, 40), rng.randrange(256), "u1")
        elif group.id.links.exists(name.encode()):
            if action == 2:
                del group[name]
        elif action < 4:
            group.create_group(name, track_order=rng.random() < 0.3)
        else:
            group.create_dataset(name, data=np.zeros(rng.randrange(1, 3000), "u1"))


def main(command: str, *args: str) -> None:
    """Run one command on each file."""
    if command == "dump":
        for path in args:
            with h5py.File(path, "r") as file:
                print("\n".join(describe(file["/"], "")), end="\n\n")
        return
    for i, path in enumerate(args[2:]):
        with h5py.File(path, "a", libver=(args[1], "v110")) as file:
            edit(file, random.Random(100 * int(args[0]) + i))


main(*sys.argv[1:])
