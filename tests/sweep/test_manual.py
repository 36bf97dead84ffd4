import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed", reason="needs the extra: pip install '.[sweep]'")
pytest.importorskip("pandas", reason="needs pandas: pip install pandas")

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "sweeps.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


@pytest.mark.parametrize(("example", "shown"), [(0, "Census.foxes"), (2, "energy")])
def test_the_examples_run(example, shown):
    Path("example.py").write_text(EXAMPLES[example])
    result = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert result.returncode == 0 and f"Name: {shown}" in result.stdout, result.stderr
