"""The help, the manual's tables and configs/ follow from the declarations."""

import pytest

from simlab.base import catalogue
from simlab.base.settings import Settings
from simlab.cli.generate import generated_files
from simlab.problems import MODELS, problem_class


def test_the_generated_files_are_current():
    files = generated_files()
    stale = [path.name for path, text in files.items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python -m simlab.cli.generate"
    assert set(catalogue.CONFIGS.rglob("*.yaml")) <= set(generated_files())


@pytest.mark.parametrize("model", MODELS)
def test_a_model_declares_what_it_reads_and_its_defaults_are_valid(model):
    problem, settings = problem_class(model), Settings({})
    problem(settings)
    assert settings.used <= {setting.key for setting in problem.declared}
    for setting in problem.declared:
        if setting.default is not None:
            assert Settings({setting.key: setting.default})[setting] is not None


def test_help_lists_the_keys_of_a_users_model(command, workdir):
    (workdir / "own.py").write_text(
        "import simlab, toy\n"
        "class Own(toy.Coin):\n"
        "    'A bent coin.'\n"
        "    declared = (simlab.Setting.number('bend', 0.25, 'How bent. More words.'),)\n"
    )
    status, said = command("model=own:Own", "--help")
    assert status == 0
    assert said.split() == ["model=own:Own:", "A", "bent", "coin.", "bend=0.25", "How", "bent."]
