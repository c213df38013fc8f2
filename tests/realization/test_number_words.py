import pytest

from terret.layers.realization.number_words import with_figures


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("Twenty-five times", "25 times"),
        ("two dozen eggs", "24 eggs"),
        ("a hundred and fifty lines", "a 150 lines"),
        ("two thousand three hundred", "2300"),
        ("one and two", "1 and 2"),
        ("someone often sent sixteen", "someone often sent 16"),
    ],
)
def test_a_count_in_words_is_read(text, figures):
    assert with_figures(text) == figures
