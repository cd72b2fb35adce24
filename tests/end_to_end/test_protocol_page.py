"""Runs each `sh` block of docs/protocol.md in order, and looks for the lines of the `text` block that follows it."""

import os
import re
import subprocess

from conftest import EXAMPLES
from remote_client import read_address

ROOT = EXAMPLES.parent
# The variables that the page may use, and how to start the server whose address each holds.
SERVERS = {
    "ENVIRONMENTS": lambda workspace: read_address(workspace.start("train", "env.name=remote")),
    "REPLAY": lambda workspace: (
        workspace.start("--listen", "127.0.0.1:0", program="reprise-replay").stdout.readline().split()[-1]
    ),
}


def test_the_examples_print_what_the_page_shows(workspace):
    page = (ROOT / "docs/protocol.md").read_text()
    examples = re.findall(r"^```sh\n((?:(?!```).*\n)*)```\s*^```text\n((?:(?!```).*\n)*)```", page, re.MULTILINE)
    assert len(examples) == page.count("```sh") > 0
    environment = {**os.environ, "PATH": f"{ROOT}/.deps/test-tools/bin:{os.environ['PATH']}"}
    environment |= {name: start(workspace) for name, start in SERVERS.items() if f"${name}" in page}
    for script, shown in examples:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 120}
        result = subprocess.run(["bash", "-euc", script], cwd=ROOT, env=environment, check=False, **options)
        assert (result.returncode != 0) == ("ERROR:" in shown), script + result.stdout
        # `...` stands for anything, and spacing is free.
        pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, "".join(result.stdout.split())), script + result.stdout
