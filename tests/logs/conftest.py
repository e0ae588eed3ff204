import pytest

from anypref.config.log import LogSettings
from anypref.logs.read import read_log


@pytest.fixture
def read(tmp_path):
    def run(content, name="log.csv", objectives=None, **settings):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, LogSettings(**settings), objectives)

    return run
