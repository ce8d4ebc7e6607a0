import pytest

from motewise_host.tables.source import Source
from motewise_host.tables.table import read_table


@pytest.fixture
def read(tmp_path):
    """Reads files with the given contents. They are all called .csv: the content alone counts."""

    def read(*contents, times=True, motes=True, max_features=None, kind=Source, **options):
        paths = [tmp_path / f"log{n + 1}.csv" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        given = kind(paths, **options)
        return read_table(given, motes=motes, times=times, max_features=max_features)

    return read
