import pytest

from support.instructions import write_samples


@pytest.fixture
def sampled_at(tmp_path, monkeypatch):
    """`write_samples` in the test's folder. Gives the options that read them."""
    monkeypatch.setenv("HOME", str(tmp_path))

    def write(*arguments, **options):
        write_samples(tmp_path, *arguments, **options)
        return "made.data", "--symfs", tmp_path

    return write
