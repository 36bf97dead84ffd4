"""The pytest plugin, which the entry point `pytest11` loads."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import retick_detcheck


@pytest.fixture
def assert_deterministic(tmp_path: Path) -> "Callable[..., retick_detcheck.Result]":
    """It takes what `retick_detcheck.check` does, and fails the test unless the result is ok."""

    def assert_deterministic(model: Any, **options: Any) -> "retick_detcheck.Result":
        __tracebackhide__ = True
        result = retick_detcheck.check(model, **{"output": tmp_path / "detcheck", **options})
        if not result.ok:
            pytest.fail(str(result))
        return result

    return assert_deterministic
