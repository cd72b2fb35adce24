import json
import os
import re
import subprocess
import sysconfig

import pytest
from conftest import ROOT

# Any of these has PyTorch. Gymnasium comes from this interpreter, which is the same Python.
TORCH_PYTHONS = [ROOT / ".deps" / name / "bin" / "python" for name in ("torch", "peer-torch")]


@pytest.mark.parametrize("page", ["python.md", "reverb.md"])
def test_a_pages_examples_run(scripts, page):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    scripts.run("\n".join(block for block in blocks if "import reverb" not in block))


@pytest.mark.slow
def test_the_own_learner_solves_cartpole_from_both_shards():
    example = ROOT / "examples" / "own_learner.py"
    assert len(example.read_text().splitlines()) < 150
    python = next((each for each in TORCH_PYTHONS if each.exists()), None)
    if python is None:
        pytest.skip("no PyTorch in .deps: scripts/gpu-setup installs one")
    path = os.pathsep.join([os.environ["PYTHONPATH"], sysconfig.get_path("purelib")])
    out = subprocess.check_output([python, example], env={**os.environ, "PYTHONPATH": path}, text=True, timeout=600)
    *_, score, shards = out.splitlines()
    assert float(score.split()[-1]) >= 475
    assert min(json.loads(shards.partition(":")[2])) > 0
