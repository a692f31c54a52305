"""The README's examples, run as they stand."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def from_the_root():
    assert Path.cwd() == ROOT, "The README's paths start at the root of the repository"


def test_the_board_is_what_the_demo_prints(command):
    line, board = blocks("console")[0].removeprefix("$ ").split("\n", 1)
    assert line in (ROOT / "scripts/demo").read_text()
    assert command(*shlex.split(line)[1:]).out == board


def test_the_commands(command, tmp_path):
    for line in blocks("sh")[1].splitlines():
        done = command(*(tmp_path if word == "board" else word for word in shlex.split(line)[1:]))
        assert done.status == 0, done.err
        assert done.out


def test_the_program(spark, capsys):
    exec(blocks("python")[0], {})
    assert re.search(r"Mina.*Jonas.*Priya.*\{'Mina': 0\.8[01]", capsys.readouterr().out, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["effects", "using"])
def test_the_manuals_recipes_print_what_it_shows(command, tmp_path, page):
    text = (ROOT / f"docs/{page}.md").read_text().replace("examples/", f"{ROOT}/examples/")
    for line, shown in re.findall(r"^\$ rankspark (.*)\n((?:[^$`].*\n|\n)*)", text, re.MULTILINE):
        done = command(*(tmp_path if word == "out" else word for word in shlex.split(line)))
        assert done.status == 0, done.err
        assert shown in ("…\n", done.out)
        assert "warning" not in done.err or line.startswith("predict"), (
            done.err
        )  # one fixture is a newcomer's
    for program in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(program.replace('"out"', repr(str(tmp_path))), {})


@pytest.mark.cluster
def test_the_notebook_starts_its_own_spark_and_shows_a_board_a_chart_and_predictions(monkeypatch):
    import nbclient
    import nbformat

    for name in ("PYSPARK_PYTHON", "SPARK_HOME"):
        monkeypatch.delenv(name, raising=False)
    notebook = nbformat.read(ROOT / "examples/league.ipynb", 4)
    nbclient.execute(notebook, cwd=str(ROOT / "examples"), timeout=600)
    *_, board, gap, chart, chances = (
        cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"
    )
    assert re.search("Foxes.*Moles", board["text/html"], re.DOTALL)
    assert "chance_better=0.83" in gap["text/plain"]
    assert chart["text/html"].startswith("<svg")
    assert re.search(r"p_draw.*Newts.*False", chances["text/plain"], re.DOTALL)


def test_missing_java_gets_one_line(tmp_path):
    without = os.environ | {"JAVA_HOME": str(tmp_path)}
    done = subprocess.run([ROOT / "scripts/demo"], env=without, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"Java 17 or later is needed: apt install .*\n", done.stderr)


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text().lower(), (
                page,
                heading,
            )
