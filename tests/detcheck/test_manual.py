import re
from pathlib import Path

from retick_detcheck._matrix import cells_of

PAGE = (Path(__file__).parents[2] / "docs" / "detcheck.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_faulty_model_prints_what_the_page_shows(detcheck):
    Path("lamp.py").write_text(blocks("python")[0])
    code, out, _ = detcheck("lamp.py", "--cell", "rollback", "--output", "out")
    assert code == 1 and out.endswith(blocks("text")[0])


def test_the_matrix_and_the_test_of_the_page_work(assert_deterministic, tmp_path):
    (tmp_path / "m.toml").write_text(blocks("toml")[0])
    assert len(cells_of(tmp_path / "m.toml")) == len(cells_of("quick")) + 9

    def on_one_cell(model, **options):
        assert_deterministic(model, matrix=cells_of("quick")[:1], **options)

    exec(blocks("python")[1], names := {})
    names["test_the_flock_is_deterministic"](on_one_cell)
