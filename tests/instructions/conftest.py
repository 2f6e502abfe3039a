import shutil

import pytest

from support import perf_data as perf
from support.symbolizer import output_of

BASE = 0x10000000


@pytest.fixture
def sampled_at(tmp_path, monkeypatch):
    """Writes a perf.data with a sample of a library at each chain, or address. Gives the options
    that read it."""
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(library, chains, architecture="x86_64", event=None):
        shutil.copy(library, tmp_path / "lib.so")
        data = perf.PerfData(event or perf.Event())
        data.describe(perf.ARCHITECTURE, architecture)
        segments = output_of("readelf", "-lW", library).splitlines()
        (code,) = (line.split() for line in segments if "LOAD" in line and " E " in line)
        offset, address = (int(number, 16) & ~0xFFF for number in code[1:3])
        records = [data.name("app"), data.mapping("/lib.so", BASE + address, 0x100000, offset)]
        for chain in chains:
            addresses = [BASE + one for one in (chain if isinstance(chain, tuple) else [chain])]
            records.append(data.sample(perf.START + len(records), perf.IN_USER, *addresses))
        (tmp_path / "made.data").write_bytes(data.file(*records))
        return "made.data", "--symfs", tmp_path

    return write
