import pytest

from terret.layers.history.intents import does_nothing


@pytest.mark.parametrize("command", ["true", "echo ready", "# next", 'Write-Output "ready"'])
def test_a_command_with_no_effect_is_known(command):
    assert does_nothing(command)


@pytest.mark.parametrize("command", ["echo $HOME", "echo a > b", "# list\nls", "Write-Output $env:PATH"])
def test_one_that_reads_or_writes_is_work(command):
    assert not does_nothing(command)
