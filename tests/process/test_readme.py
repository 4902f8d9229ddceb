"""The README's commands work as written, and the docs link to things that exist."""

import json
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.commands import ROOT


def test_the_first_commands_cluster_the_example_and_label_it_alike(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    commands = re.findall(r"^scripts/run (.*)$", (ROOT / "README.md").read_text(), re.MULTILINE)
    for command in commands:
        line = [sys.executable, "-m", "kmeans_spark", *shlex.split(command)]
        subprocess.run(line, cwd=tmp_path, check=True)

    fit, predict = (
        json.loads((tmp_path / out / "summary.json").read_text()) for out in ("out", "out-labels")
    )
    assert (fit["k"], fit["converged"]) == (5, True)
    assert (tmp_path / "out" / "report.html").is_file()
    assert predict["sse"] == pytest.approx(fit["sse"], rel=1e-12)


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    ]
    assert len(links) > len(pages)
    assert [link for link in links if not link.exists()] == []
