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
