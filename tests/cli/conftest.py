from types import SimpleNamespace

import pytest

from ksparse.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        capfd.readouterr()
        assert main(line.split()) == status
        out, err = capfd.readouterr()
        return SimpleNamespace(out=out, err=err)

    return run
