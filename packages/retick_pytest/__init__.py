"""The pytest plugin: the fixtures `assert_deterministic`, `budget`, `side_by_side` and `ratios`.

pytest loads it for every run wherever Retick is installed, so it imports the engine only once a
test asks for one of them.
"""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from retick_budget import Ratios, Samples
    from retick_detcheck import Result

_RATIOS = pytest.StashKey["Ratios"]()
_DESCRIPTION = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("retick").addoption
    add("--retick-budgets", metavar="FILE", help="the budgets.json of the `budget` fixture")
    add("--retick-results", metavar="FILE", help="write the ratios here, as `retick bench` asks")


def pytest_collection_finish(session: pytest.Session) -> None:
    modules = (getattr(item, "module", None) for item in session.items)
    if module := next(filter(None, modules), None):
        session.config.stash[_DESCRIPTION] = inspect.getdoc(module) or ""


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    path = config.getoption("retick_results")
    if path is None and _RATIOS not in config.stash:
        return
    from retick_budget._formats import table
    from retick_budget._gate import judge
    from retick_budget._machine import this_machine
    from retick_budget._results import Suite, write_suites

    skips = (report.longrepr for report in terminalreporter.stats.get("skipped", ()))
    suite = Suite(
        "pytest",
        this_machine(config.getoption("isa", None)),
        config.stash.get(_DESCRIPTION, ""),
        config.stash[_RATIOS].results if _RATIOS in config.stash else [],
        sorted({str(skip[2]).removeprefix("Skipped: ") for skip in skips if type(skip) is tuple}),
    )
    if path is not None:
        write_suites(path, {suite.name: suite}, samples=True)
    elif suite.results:
        terminalreporter.section(f"ratios on {suite.machine.label}")
        terminalreporter.line(table(judge(suite, None)))


def _benchmark(request: pytest.FixtureRequest) -> Any:
    if not request.config.pluginmanager.hasplugin("benchmark"):
        pytest.fail("this fixture needs pytest-benchmark: pip install pytest-benchmark", False)
    benchmark = request.getfixturevalue("benchmark")
    if benchmark.disabled:
        pytest.skip("pytest-benchmark is disabled, as it is under xdist, so nothing can be timed")
    return benchmark


@pytest.fixture
def assert_deterministic(tmp_path: Path) -> Callable[..., "Result"]:
    """It takes what `retick_detcheck.check` does, and fails the test unless the result is ok."""
    from retick_detcheck import check

    def hold(model: Any, **options: Any) -> "Result":
        __tracebackhide__ = True
        result = check(model, **{"output": tmp_path / "detcheck", **options})
        if not result.ok:
            pytest.fail(str(result), pytrace=False)
        return result

    return hold


@pytest.fixture
def budget(request: pytest.FixtureRequest) -> Callable[..., None]:
    """budget(name, function, runs=200, warmup=20) times the calls, and fails over that budget."""
    from retick import RetickError
    from retick_budget._budgets import budget_named, budgets_path, load_budgets
    from retick_budget._timed import check_calls

    benchmark, config = _benchmark(request), request.config

    def hold(
        name: str, function: Callable[[], object], *, runs: int = 200, warmup: int = 20
    ) -> None:
        __tracebackhide__ = True

        def time_calls() -> list[float]:
            benchmark.pedantic(function, rounds=runs, warmup_rounds=warmup)
            return list(benchmark.stats.stats.data)

        path = budgets_path(config.getoption("retick_budgets"), config.rootpath)
        try:
            check = check_calls(budget_named(load_budgets(path), name, path), time_calls, warmup)
        except RetickError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        benchmark.extra_info["budget"] = check.to_json()
        if check.result != "PASS":
            pytest.fail(f"{name}: {check.reason}\n{check}", pytrace=False)

    return hold


@pytest.fixture
def side_by_side(request: pytest.FixtureRequest) -> Callable[..., dict[str, "Samples"]]:
    """`retick_budget.interleave`, with the first contender recorded by pytest-benchmark."""
    from retick_budget._samples import interleave_by, take_turns

    benchmark = _benchmark(request)
    is_first = [True]

    def drive(others: Callable[[], None], first: Callable[[], None], rounds: int) -> None:
        # pytest-benchmark takes one measurement a test.
        if is_first:
            is_first.clear()
            benchmark.pedantic(first, setup=others, rounds=rounds)
        else:
            take_turns(others, first, rounds)

    return partial(interleave_by, drive)


@pytest.fixture(scope="session")
def ratios(pytestconfig: pytest.Config) -> "Ratios":
    """ratios.add(name, top, bottom, at_most=, at_least=) adds a row to the run's table."""
    from retick_budget import Ratios

    return pytestconfig.stash.setdefault(_RATIOS, Ratios())
