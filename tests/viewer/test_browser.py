"""The page in headless Chromium. Screenshots are left in each test's folder."""

import io
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import retick_checkpoint
from retick_replay import Recorder
from retick_runner import start, start_from
from tests.viewer.serving import viewer

api = pytest.importorskip("playwright.sync_api", reason="needs playwright: pip install playwright")
if not (CHROMIUM := shutil.which("chromium") or shutil.which("chromium-browser")):
    pytest.skip("needs Chromium: apt-get install chromium", allow_module_level=True)
api.expect.set_options(timeout=60_000)

LABEL = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
MODEL = f"""
import retick_colony as rc

dt = 0.05
rule = rc.UniformLengthDivision(3.5, 4.0, jitter_z=False)
parts = dict(model_id="pair", model_version=1, on_division=rule.on_division)
parts["regulate"] = lambda step: rc.StepPlan(divisions=rule.requests(step))

def build(context):
    simulation, state = context.simulation(species_count=1), {{}}
    simulation.add_plane_constraint(rc.PlaneConstraintInit(point=(0, -3, 0)))
    rule.initialize_founders(simulation, state, context.rng, (rc.CellInit(species=[1.0]),))
    labels = rc.ChannelMetadata(species=({LABEL!r},))
    return rc.NativeController(
        simulation, rng=context.rng, state=state, mechanics=rc.MechanicsConfig(),
        channel_metadata=labels, **parts,
    )

def resume(context, checkpoint):
    return rc.NativeController.from_checkpoint(checkpoint, **parts)
"""


@pytest.fixture(scope="module")
def browser():
    flags = "background-networking component-update sync quic".split()  # noqa: SIM905
    arguments = [*(f"--disable-{flag}" for flag in flags), "--enable-unsafe-swiftshader"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=arguments)


@pytest.fixture(autouse=True)
def model(in_empty_folder):
    Path("model.py").write_text(MODEL)


@contextmanager
def opened(browser, *arguments):
    with (
        viewer(*arguments) as url,
        browser.new_page(viewport={"width": 1000, "height": 600}) as page,
    ):
        errors, requests = [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.wait_for_selector("body[data-drawn]", timeout=60_000)
        yield page
        page.screenshot(path="page.png")
        assert not errors and all(request.startswith(url) for request in requests)


def reach(page, tick):
    api.expect(page.locator("body")).to_have_attribute("data-drawn", str(tick))


def pixels(page, pane=0):
    picture = page.locator(".pane canvas").nth(pane).screenshot()
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)


def record(path, ticks, nudge_at=None):
    with start("model.py", threads=1) as run:
        run.engine.attach(Recorder(path))
        for tick in range(ticks):
            if tick == nudge_at:
                run.model.simulation.set_species(run.model.simulation.cells()[0].id, [9.0])
            run.step()
        return run.engine.state_hash()


def test_a_log_is_scrubbed_a_cell_picked_and_a_hostile_label_is_text(browser):
    record("a.rtl", 60)
    with start("model.py", threads=1) as run:
        run.step(45)
        rightmost = max(run.model.simulation.cells(), key=lambda cell: cell.position.x)
        state = run.engine.state_hash()
    with opened(browser, "a.rtl", "--output", "then.rtk") as page:
        before = pixels(page)
        page.locator("#timeline").fill("45")
        reach(page, 45)
        after = pixels(page)
        assert (before != after).any()
        after[:40] = 255  # the pane's title
        row, column = max(np.argwhere(np.ptp(after, axis=2) > 30).tolist(), key=lambda p: p[1])
        page.mouse.click(column - 4, row)
        picked = page.locator("#picked")
        api.expect(picked.locator("td").first).to_have_text(str(rightmost.id))
        for place in picked, page.locator("#legends"), page.locator("#colour"):
            api.expect(place).to_contain_text(LABEL)
        api.expect(page.locator("#provenance")).to_contain_text("<b>bold</b>")
        assert page.locator("img, b").count() == 0 and page.title() != "run"
        page.select_option("#colour", "lineage")
        api.expect(page.locator("#legends")).to_contain_text("from cell")
        page.click("#save")
        api.expect(page.locator("#message")).to_contain_text("saved tick 45")
    assert retick_checkpoint.describe("then.rtk").hash == state


def test_a_live_run_saves_a_checkpoint_that_resumes_exactly(browser):
    with opened(browser, "model.py", "--output", "saved.rtk") as page:
        page.click("#step")
        reach(page, 1)
        page.click("#reset")
        reach(page, 0)
        page.select_option("#speed", "0.05")
        page.click("#play")
        page.wait_for_selector("body:not([data-drawn='0']):not([data-drawn='1'])")
        page.click("#play")
        api.expect(page.locator("#play")).to_have_text("Play")
        api.expect(page.locator("#plots")).to_contain_text("tick time")
        page.click("#save")
        api.expect(page.locator("#message")).to_contain_text("saved tick")
    with start_from("saved.rtk", "model.py", threads=1) as run:
        run.step(50)
        assert run.engine.state_hash() == record("a.rtl", run.engine.tick)


def test_two_logs_show_the_cell_that_differs(browser):
    record("a.rtl", 40)
    record("b.rtl", 40, nudge_at=30)
    with opened(browser, "a.rtl", "b.rtl") as page:
        reach(page, 31)
        assert all((pixels(page, pane) == (255, 0, 255)).all(axis=2).any() for pane in (0, 1))
        page.fill("#tick", "30")
        page.keyboard.press("Enter")
        reach(page, 30)
        assert not (pixels(page) == (255, 0, 255)).all(axis=2).any()


def test_entities_and_a_grid_are_drawn(browser):
    with opened(browser, "arena") as page:
        shown = pixels(page)
        assert (shown == (0x5B, 0x64, 0x70)).all(axis=2).mean() > 0.05
        left, right = (half[..., 2] - half[..., 0] for half in np.array_split(shown, 2, axis=1))
        assert (left > 80).any() and not (left < -80).any()
        assert (right < -80).any() and not (right > 80).any()
