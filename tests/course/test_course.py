"""`explore` and `check`."""

import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest

from hamon import plots
from hamon.course.exercises import grade
from hamon.course.frames import Frames
from hamon.course.sliders import live_panel, static_html

HOSTILE = [
    '</script><script>document.title="run"</script>',
    '"><img src=x onerror=alert(1)>',
    "$x$",
]


def draw(beta=0.4, name="a"):
    """A line whose slope is "beta" & <not> more."""
    ax = plots.figure()
    ax.plot([0, 1], [0, 1 / (1 / beta)], linewidth=1 + len(name) % 7)
    ax.set_ylim(0, 1)


def test_live_sliders_start_at_the_defaults_and_redraw():
    beta, name, _, image = live_panel(Frames(draw, {"beta": [0.2, 0.4], "name": ["a"]})).children
    assert (beta.description, beta.label, name.label) == ("β", "0.4", "a")
    before = bytes(image.value)
    beta.index = 0
    assert bytes(image.value) != before
    assert not plt.get_fignums()


def test_a_live_error_is_shown_and_raised():
    slider, problem, _ = live_panel(Frames(draw, {"beta": [0.4, 0]})).children
    with pytest.raises(ZeroDivisionError):
        slider.index = 1
    assert problem.value.startswith("ZeroDivisionError")
    assert problem.layout.display != "none"


@pytest.mark.parametrize(
    ("function", "sliders", "message"),
    [
        (draw, {}, "needs a slider"),
        (draw, {"beta": []}, "beta is empty"),
        (draw, {"beta": 0.4}, "give a list"),
        (draw, {"beta": np.linspace(1, 2, 121)}, "121 combinations"),
        (lambda beta: None, {"beta": [1]}, "drew no figure"),
    ],
)
def test_bad_sliders_are_refused(function, sliders, message):
    with pytest.raises((ValueError, TypeError), match=message):
        static_html(Frames(function, sliders))


def test_static_sliders_work_from_the_keyboard_and_labels_stay_text(browser):
    page = browser.new_page()
    page.set_content(static_html(Frames(draw, {"beta": [0.2, 0.4, 0.6], "name": HOSTILE})))
    assert page.get_by_alt_text(draw.__doc__).count() == page.locator("img").count() == 1
    seen = {page.locator("img").get_attribute("src")}
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    assert page.locator("output").all_inner_texts() == ["0.6", HOSTILE[0]]
    seen.add(page.locator("img").get_attribute("src"))
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    seen.add(page.locator("img").get_attribute("src"))
    assert page.get_by_role("slider", name="name").get_attribute("aria-valuetext") == HOSTILE[1]
    assert len(seen) == 3
    assert page.title() == ""


def test_nbmake_fails_on_a_broken_slider_a_wrong_solution_and_a_solved_stub(tmp_path):
    setup = "from hamon import plots\nfrom hamon.course import check, explore"
    slider = (
        "def draw(beta, n):\n    plots.figure().plot([1 / (beta - n + {})])\n"
        "explore(draw, beta=[1, 2, 3], n=[1, 5])"
    )
    notebooks = {
        "good": [slider.format(0.5), "check(..., 1)", "# @title Solution\ncheck(1, 1)"],
        "broken_slider": [slider.format(2)],  # only where both sliders are at their far ends
        "wrong_solution": ["# @title Solution\ncheck(2, 1)"],
        "solved_stub": ["check(1, 1)"],
    }
    for name, sources in notebooks.items():
        cells = [nbformat.v4.new_code_cell(source) for source in [setup, *sources]]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), Path(tmp_path, f"{name}.ipynb"))
    command = [sys.executable, "-m", "pytest", "--nbmake", "-rA"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "PASSED good.ipynb" in output
    assert "3 failed, 1 passed" in output
    assert "ZeroDivisionError" in output


def stub():
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "expected", "options", "feedback"),
    [
        (..., 1, {}, "Not attempted yet"),
        ([1, None], [1, 2], {}, "Not attempted yet"),
        (stub, 1, {}, "Not attempted yet"),
        (lambda: np.float32(0.1), 0.1, {}, "Correct"),
        (0, 0, {}, "Correct"),
        ((1, 2.05), np.array([1, 2]), {"tolerance": 0.1}, "Correct"),
        ([" Up", "down"], ["up", "down"], {}, "Correct"),
        (7, lambda n: n % 2, {}, "Correct"),
        (8, lambda n: n % 2, {"hint": "Odd."}, "Not yet. Odd."),
        (False, True, {"hint": "Look."}, "Not yet. Look."),
        (1.2, 1, {"tolerance": 0.1, "hint": "Halve it."}, "Not yet. 1.2 is too high. Halve it."),
        (-3, 3, {}, "Not yet. Check the sign."),
        (6, 3, {}, "Not yet. It is twice"),
        (6, 3, {"mistakes": {"Edges count once.": 6}}, "Not yet. Edges count once."),
        ([1, 1], 1, {}, "Not yet. The answer has shape (2,)"),
        (np.nan, 1, {}, "Not yet. The answer holds NaN"),
        ("one", 1, {}, "Not yet. The answer should be numbers"),
    ],
)
def test_feedback(answer, expected, options, feedback):
    assert repr(grade(answer, expected, **options)).startswith(feedback)


def test_feedback_escapes_its_hint():
    assert "<b>" not in grade(0, 1, hint="<b>")._repr_html_()
