from itertools import combinations

import numpy as np
import pytest

from unclump.io.archives import read_records, write_records

RECORD = {
    "pixels": np.arange(600, dtype=">u2").reshape(20, 30).T[::2],
    "name": "größe\n1",
    "no text": "",
    "classes": np.array(["live", ""]),
    "no classes": np.array([], str),
    "no points": np.zeros((0, 2)),
    "diameter": 12.5,
    "count": 3,
    "mask": np.eye(3, dtype=bool),
}


def test_any_two_arrays_of_a_record_come_back_as_they_were_and_in_their_order(tmp_path):
    write_records(tmp_path / "a.zip", [RECORD | {"absent": None}, {}])
    for only in None, *combinations(RECORD, 2):
        record, empty = read_records(tmp_path / "a.zip", only)
        assert list(record) == list(only or RECORD) and not empty
        for name, array in record.items():
            np.testing.assert_array_equal(array, RECORD[name], strict=True)
            assert array.flags.writeable


def test_python_objects_are_not_stored(tmp_path):
    with pytest.raises(TypeError):
        write_records(tmp_path / "a.zip", [{"names": np.array([{}, "a"], object)}])
    assert not (tmp_path / "a.zip").exists()
