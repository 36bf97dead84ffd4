import ast
import subprocess
import sys
from pathlib import Path


def report(*arguments):
    program = Path(__file__).with_name("misuse.py")
    result = subprocess.run([sys.executable, program, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout.splitlines()[-1:], result.stderr)
    assert "Traceback" not in result.stderr
    counts, *faults = Path("report.txt").read_text().splitlines()
    return ast.literal_eval(counts), faults


def test_every_function_refuses_misuse_and_changes_nothing():
    counts, faults = report()
    assert faults == []
    # Most calls start from arguments that are right, so it is the one wrong thing that is refused.
    assert counts["functions"] > 160 and counts["valid"] > 100 and counts["refused"] > 450


def test_a_refusal_that_changes_something_is_caught():
    _, faults = report("rtk_world_despawn")
    assert faults == ["rtk_world_despawn: all is right: it was refused, and changed something"]
