"""Times one read of a URL through h5py. The arguments are those of main.c, and tuning=BYTES-blocks."""

import http.client
import io
import sys
import time
import urllib.parse
from typing import Any

import h5py
import numpy as np

task = dict(word.split("=", 1) for word in sys.argv[1:])


class Remote(io.RawIOBase):
    """A file behind one connection. Small reads go through cached blocks, large ones to their buffer."""

    def __init__(self, url: str, block: int) -> None:
        parts = urllib.parse.urlsplit(url)
        self.server, self.path = http.client.HTTPConnection(parts.netloc), parts.path
        self.block, self.at, self.size = block, 0, 0
        self.blocks = {0: self.get(0, block).read()}

    def get(self, start: int, length: int) -> http.client.HTTPResponse:
        self.server.request("GET", self.path, headers={"Range": f"bytes={start}-{start + length - 1}"})
        response = self.server.getresponse()
        self.size = int(response.headers["Content-Range"].split("/")[1])
        return response

    def seek(self, offset: int, whence: int = 0) -> int:
        self.at = offset + (0, self.at, self.size)[whence]
        return self.at

    def readinto(self, buffer: Any) -> int:
        out = memoryview(buffer)
        if len(out) > self.block:
            done = self.get(self.at, len(out)).readinto(out)
        else:
            done = 0
            while done < min(len(out), self.size - self.at):
                index, skip = divmod(self.at + done, self.block)
                if index not in self.blocks:
                    self.blocks[index] = self.get(index * self.block, self.block).read()
                part = memoryview(self.blocks[index])[skip : skip + len(out) - done]
                out[done : done + len(part)] = part
                done += len(part)
        self.at += done
        return done


def mix(i: int) -> int:
    i = (i + 1) * 0x9E3779B97F4A7C15 % 2**64
    return (i ^ i >> 32) * 0xD6E8FEB86659FD93 % 2**64 >> 32


def read(source: Any, out: Any) -> Any:
    """Does the workload. Arrays go into out, unless it is None."""
    with h5py.File(source, "r") as f:
        if task["kind"] == "tree":
            return [(d.shape[0], d.attrs["index"], d.attrs["scale"], len(d.attrs["units"])) for g in f.values() for d in g.values()]
        d = f["data"]
        if task["kind"] == "rows":
            return [d[mix(i) % len(d)] for i in range(int(task["count"]))]
        part = np.s_[::4, ::4, ::4] if task["kind"] == "strided" else np.s_[...]
        if out is None:
            return d[part]
        d.read_direct(out, part)
        return out


want = read(task["path"], None)
touched = np.ones_like(want)
start = time.perf_counter()
got = read(Remote(task["url"], int(task["tuning"].split("-")[0])), touched)
took = time.perf_counter() - start
if not np.array_equal(got, want):
    sys.exit("the values read are wrong")
print("result", took, "NaN", "NaN")  # memory is not measured
