import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from squad.archive import ArchiveError, open_archive
from tests.harness.ports import free_port
from tests.harness.waiting import until

KEY, SECRET = "test-key-id", "test-secret-0123456789"


class S3Server:
    """SeaweedFS on free loopback ports. It makes a bucket when the first object is put there."""

    def __init__(self, folder):
        if not (program := shutil.which("weed")):
            pytest.skip("SeaweedFS is not installed")
        folder.mkdir(parents=True)
        login = {"name": "squad", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [login]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        flags = ports | {
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port.iceberg": 0,
            "master.volumeSizeLimitMB": 64,
            "volume.max": 50,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
        }
        with (folder / "log").open("w") as log:
            command = [program, "server", *(f"-{name}={value}" for name, value in flags.items())]
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        self._log, self._ports = folder / "log", ports.values()
        self.options = {
            "endpoint": f"http://127.0.0.1:{ports['s3.port']}",
            "access_key_id": KEY,
            "secret_access_key": SECRET,
        }

    def settings(self, folder):
        return {"SQUAD_ARCHIVE_URL": f"s3://squad/{folder}", "SQUAD_ARCHIVE_OPTIONS": json.dumps(self.options)}

    def wait(self, run):
        def takes_objects():
            assert self.process.poll() is None, self._log.read_text()
            with suppress(ArchiveError):
                return run(open_archive("s3://squad", self.options).put("ready", b"")) is None

        # After its first object, a new server often takes no other for 15 s.
        for _ in range(2):
            until(takes_objects, timeout=90)

    def kill(self):
        self.process.kill()
        self.process.wait()
        for port in self._ports:
            for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                socket.unlink()
