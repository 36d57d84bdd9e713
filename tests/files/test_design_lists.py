import pytest

from simlab.base.errors import BadInput
from simlab.files.design_files import read_design


def spikes(tmp_path, text):
    (tmp_path / "design.csv").write_text(f'n,spikes\n10,"{text}"\n')
    return read_design(tmp_path / "design.csv")[0][0]["spikes"]


def test_a_list_holds_decimal_numbers(tmp_path):
    assert spikes(tmp_path, "[010,08,1_000,1e3,.5,-2.]") == [10, 8, 1000, 1000, 0.5, -2]


@pytest.mark.parametrize("text", ["[1:30,3]", "[1_0,3]"])
def test_a_doubtful_number_in_a_list_is_refused(tmp_path, text):
    with pytest.raises(BadInput, match="is no number"):
        spikes(tmp_path, text)
