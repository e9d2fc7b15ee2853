"""schemathesis finds no 500 and no breach of the schema. SQUAD_TEST_EXAMPLES=300 makes it look for longer.

The fleet has no worker, so nothing that it makes up is ever run or fetched.
"""

import os
import subprocess
import sys

import pytest

from tests.harness.repos import make_repo
from tests.servers.http.serving import FILES, TOKEN, serving

EXAMPLES = os.environ.get("SQUAD_TEST_EXAMPLES")
CONFIGURATION = """
[parameters]
"query.follow" = false
"query.wait" = 0

# A well-formed request can still name a directory that is not there, or options that exclude each other.
[checks.positive_data_acceptance]
enabled = false
"""


@pytest.mark.timeout(3600 if EXAMPLES else 120)
def test_generated_requests(fleet):
    (fleet.folder / "schemathesis.toml").write_text(CONFIGURATION)
    with serving(fleet, make_repo(fleet.workspace, FILES)) as site:
        depth = [f"--max-examples={EXAMPLES}"] if EXAMPLES else ["--max-examples=2", "--phases=fuzzing", "--seed=1"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/openapi.json", *depth]
        # With no worker, a batch would never end.
        command += [f"--header=Authorization: Bearer {TOKEN}", "--exclude-operation-id=run_batch"]
        done = subprocess.run(command, cwd=fleet.folder, capture_output=True, text=True)
        print(done.stdout[-20_000:], done.stderr, site.log.read_text())
        assert done.returncode == 0
        assert "Traceback" not in site.log.read_text()
