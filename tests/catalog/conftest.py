import pytest

from squad.catalog import load_catalog


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, relative, content):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, wanted=None):
        return load_catalog(self.root, True, wanted)

    def preset(self, header):
        self.write(".squad/agents/scout.md", f"---\n{header}\n---\nLook around.\n")
        return self.load("scout").preset("scout")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINE_DATA_DIR", str(tmp_path / "global"))
    return Project(tmp_path)
