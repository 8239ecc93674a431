"""The chapters' form, the handouts, the README and the repository's address."""

import ast
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import yaml
from handouts import solved_copy, student_copy
from IPython.core.inputtransformer2 import TransformerManager
from nbclient import NotebookClient
from set_url import set_url

ROOT = Path(__file__).parents[1]
CHAPTERS = {path.stem: nbformat.read(path, 4) for path in sorted(ROOT.glob("book/*.ipynb"))}
every_chapter = pytest.mark.parametrize("chapter", CHAPTERS.values(), ids=CHAPTERS)


def cells(notebook, kind="code", tag=None):
    chosen = [cell for cell in notebook.cells if cell.cell_type == kind]
    return [cell for cell in chosen if tag is None or tag in cell.metadata.get("tags", [])]


def calls(name, code_cells):
    trees = [ast.parse(TransformerManager().transform_cell(cell.source)) for cell in code_cells]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [node for node in nodes if ast.unparse(node.func) == name]


@every_chapter
def test_form(chapter):
    code = cells(chapter)
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert chapter.cells[0] == next(iter(CHAPTERS.values())).cells[0], "the Colab cells differ"
    assert sum(bool(re.search(r"^SEED = \d", cell.source, re.M)) for cell in code) == 1
    assert cells(chapter, tag="remove-cell"), "no cell asserts the chapter's claims"
    sliders = [{keyword.arg for keyword in call.keywords} for call in calls("explore", code)]
    assert any("beta" in names and len(names) > 1 for names in sliders)


@every_chapter
def test_exercises(chapter):
    text = "\n".join(cell.source for cell in cells(chapter, "markdown"))
    marked = re.findall(r"### Exercise .*\n+\*(?:Easy|Medium|Hard) · ", text)
    assert len(marked) == text.count("### Exercise") >= 4
    stubs, solutions = (cells(chapter, tag=tag) for tag in ("exercise", "solution"))
    # Under nbmake, kernel_startup.py then proves that each passes and each stub does not.
    in_stubs, in_solutions = (list(map(ast.dump, calls("check", c))) for c in (stubs, solutions))
    assert in_stubs == in_solutions
    assert len(in_stubs) >= 3
    for cell in solutions:
        assert cell.source.startswith("# @title Solution")
        assert "hide-cell" in cell.metadata.tags
        assert cell.metadata.jupyter.source_hidden
        assert cell.metadata.cellView == "form"


@every_chapter
def test_no_solution_leaks_into_a_student_copy(chapter, tmp_path):
    student = student_copy(chapter)
    text = "\n".join(cell.source for cell in student.cells)
    assert "@title" not in text
    assert "<details" not in text.partition("## Exercises")[2]
    for kind in ("code", "markdown"):
        assert not any(cell.source in text for cell in cells(chapter, kind, "solution"))
    assert cells(student, tag="exercise") == cells(chapter, tag="exercise")
    # Nothing that is left may use a name that was removed.
    nbformat.write(student, tmp_path / "student.ipynb")
    subprocess.run([sys.executable, "-m", "ruff", "check", "--select=F821", tmp_path], check=True)


def test_handouts_run_from_top_to_bottom():
    chapter = CHAPTERS["02-block-gibbs"]
    for notebook in (NotebookClient(student_copy(chapter)).execute(), solved_copy(chapter)):
        assert any("image/png" in o.get("data", {}) for c in cells(notebook) for o in c.outputs)


def test_the_readme_example_agrees_with_the_exact_value(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1], {})
    estimate, error, truth = map(float, re.findall(r"-?\d+\.\d+", capsys.readouterr().out))
    assert abs(estimate - truth) < 5 * error < 0.2


def test_one_command_sets_the_address_everywhere(tmp_path):
    for name in ("_config.yml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "book", tmp_path / "book")
    set_url(tmp_path, "git@github.com:earlier/name.git")
    set_url(tmp_path, "https://github.com/some-class/mcmc/")
    url = "https://github.com/some-class/mcmc"
    config = yaml.safe_load((tmp_path / "_config.yml").read_text("utf-8"))
    assert config["repository"]["url"] == url
    assert {"binderhub_url", "colab_url"} <= set(config["launch_buttons"])
    readme = (tmp_path / "README.md").read_text("utf-8")
    assert "gh/some-class/mcmc/main" in readme
    assert "earlier/name" not in readme
    for path in tmp_path.glob("book/*.ipynb"):
        assert f'SOURCE = "git+{url}"' in nbformat.read(path, 4).cells[0].source
    with pytest.raises(ValueError, match="OWNER/NAME"):
        set_url(tmp_path, url + '"; import os')


def imports(source, package):
    """The dotted names that some code imports when it runs."""
    tree = ast.parse(source)
    tree.body = [x for x in tree.body if not ast.unparse(x).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def layer(name):
    """The place in CONTRIBUTING's layout of the longest entry that a dotted name starts with."""
    contributing = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    lines = re.search(r"^hamon/.*\n((?:  .*\n)+)", contributing, re.M)[1].splitlines()
    entries = [entry for line in lines for entry in line.strip().split("  ")[0].split()]
    order = ["hamon." + entry.removesuffix(".py").strip("/").replace("/", ".") for entry in entries]
    matches = [entry for entry in order if f"{name}.".startswith(f"{entry}.")]
    return order.index(max(matches, key=len)) if matches else len(order)


@pytest.mark.parametrize(
    "line",
    ["import hamon.tuning", "from .. import tuning", "from ..tuning import x", "import hamon"],
)
def test_every_form_of_import_is_seen(line):
    (name,) = imports(line, "hamon.engine")
    assert layer(name) > layer("hamon.engine.driver")


def test_modules_import_only_from_layers_above_them():
    for path in set(ROOT.glob("hamon/**/*.py")) - {ROOT / "hamon" / "__init__.py"}:
        *package, stem = path.relative_to(ROOT).with_suffix("").parts
        own = layer(".".join([*package, stem]))
        assert own < layer("hamon"), f"{path.name} is not in the layout"
        for name in imports(path.read_text("utf-8"), ".".join(package)):
            assert not name.startswith("hamon") or layer(name) <= own, f"{path} imports {name}"


@pytest.mark.parametrize(
    "name", ["ising/gibbs", "ising/clusters", "swaps", "tuning", "stopping", "posterior/hmc"]
)
def test_an_algorithms_file_mentions_no_compiler_trick(name):
    text = (ROOT / "hamon" / f"{name}.py").read_text("utf-8")
    assert not re.findall(r"\b(?:tiles?|slots?|lanes?|apart|optimization_barrier)\b", text)


@pytest.mark.parametrize("page", ["api", "posteriors"])
def test_the_examples_in_the_reference_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "book" / "reference" / f"{page}.md").read_text("utf-8")
    exec("\n".join(examples := re.findall(r"```python\n(.*?)```", text, re.S)), {})
    assert examples
