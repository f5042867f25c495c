"""The help is all that a newcomer has, so these tests hold it to its form."""

import os
import re
import shlex

import click
import pytest

from neurosep.cli import neurosep
from tests.support import in_process_of_its_own, invoke, succeeds


@pytest.mark.parametrize("name", neurosep.commands)
def test_each_option_has_full_sentences_and_each_command_two_examples_that_parse(name):
    command = neurosep.commands[name]
    for option in (param for param in command.params if isinstance(param, click.Option)):
        sentences = option.help.partition("  [default")[0]
        assert re.fullmatch(r"[A-Z]\S*( \S+){5,}\.", sentences), option.name
    _, shown, _ = invoke(name, "--help")
    assert not re.search("[<>]=?x|x[<>]", shown)
    examples = re.findall(rf"^    neurosep {name} (.*)", shown.rpartition("Examples:")[2], re.M)
    assert len(examples) == 2
    for words in examples:
        command.make_context(name, shlex.split(words))


def test_separate_with_only_a_file_shows_a_command_that_works(stems):
    os.link("mix.wav", "my phone.wav")
    with pytest.raises(click.UsageError) as error:
        invoke("separate", "my phone.wav")
    blind, by_guide, by_eeg = re.findall(r"^ +neurosep (.*)", error.value.message, re.M)
    assert "--side" in by_guide and "--eeg" in by_eeg
    assert succeeds(*shlex.split(blind))["sources"] == ["source_1.wav", "source_2.wav"]


def test_the_shell_can_complete_a_flag():
    typed = {"COMP_WORDS": "neurosep separate --bl", "COMP_CWORD": "2"}
    done = in_process_of_its_own(env=os.environ | typed | {"_NEUROSEP_COMPLETE": "bash_complete"})
    assert (done.returncode, done.stdout.split()) == (0, ["plain,--blind"])
