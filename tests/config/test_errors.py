import pickle

import pytest

from retick import RetickError, ScriptError

SCRIPT_ERROR = ScriptError(
    "calls time()", file="m.py", line=4, source="  x = time()\n", fix="don't"
)


def test_a_script_error_shows_place_cause_fix_and_source():
    assert str(SCRIPT_ERROR) == "m.py:4: calls time(); don't\n    x = time()"


def test_a_code_is_its_name():
    assert RetickError("x").code == "invalid_argument"
    assert f"{RetickError('x', code='io_error').code}" == "io_error"


@pytest.mark.parametrize("error", [RetickError("x", code="io_error"), SCRIPT_ERROR])
def test_errors_cross_process_boundaries_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))
