import collections
import pickle
import random

import numpy as np
import pytest

from retick_colony._pickles import colony_in, read_pickle, read_root
from retick_colony._unpickle import LegacyPickleError, unpickle
from tests.pickles.writing import colony, dumps

GRID = np.arange(24.0).reshape(2, 3, 4)
DATA = {
    "plain": [None, True, False, -(2**70), 1.5, "é\n", b"\xff\0", b"", (), (1,), 2 + 3j],
    (1, "key"): [{1, 2}, frozenset("ab"), slice(1, None, 2), {}],
    "scalars": [np.float32(0.1), np.int64(-5), np.bool_(True), np.float64(2)],
    "arrays": [GRID, GRID.T, GRID.swapaxes(0, 1), GRID.astype(">i2"), GRID[:0], np.array(3)],
    "twice": [GRID, GRID],
}


@pytest.mark.parametrize("protocol", range(6))
def test_data_comes_back_as_pythons_own_reader_gives_it(protocol):
    read = unpickle(pickle.dumps(DATA, protocol))
    np.testing.assert_equal(read, DATA)
    assert [type(each) for each in read["scalars"]] == [type(each) for each in DATA["scalars"]]


@pytest.mark.parametrize("protocol", range(6))
def test_cells_are_read_in_the_order_of_their_slots(protocol):
    data = dumps(colony(label=np.array(["text"]), things=np.array([None])), protocol)
    read = colony_in(read_pickle(data), len(data))
    expected = {
        "id": [3, 2],
        "position": [[3, 0.5, 0], [2, 0.5, 0]],
        "direction": np.float32([[0, 0.6, 0.8]] * 2),
        "length": [2.5, 2.5],
        "radius": [0.5, 0.5],
        "growth_rate": [1.5, 1],
        "cell_type": [4, 0],
        "species": [[0, 7], [1, 7]],
    }
    np.testing.assert_equal(read.cells, expected)
    assert (read.lineage, read.dropped_fields) == ({2: 1, 3: 1, 9: 5}, ("color", "label", "things"))


# Assembled by hand in Python 2's two styles: an instance of an old-style class, and bytes as `str`.
PYTHON_2 = {
    "text": (
        b"((dp0\nI1\n(iCellModeller.CellState\nCellState\np1\n(dp2\nS'name'\np3\nS'\\xe9'\np4\n"
        b"sS'length'\ncnumpy.core.multiarray\nscalar\n(cnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\n"
        b"NNNI-1\nI-1\nI0\ntbS'\\x00\\x00\\xc0?'\ntRsS'id'\nL1L\nsbs(dt."
    ),
    "binary": (
        b"\x80\x02}K\x01(cCellModeller.CellState\nCellState\nq\x01o}(U\x04nameU\x01\xe9U\x06length"
        b"cnumpy.core.multiarray\nscalar\ncnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNN"
        b"J\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tbU\x04\x00\x00\xc0?\x86RU\x02id\x8a\x01\x01ubs}\x86."
    ),
}


@pytest.mark.parametrize("style", PYTHON_2)
def test_python_2_files_are_read(style):
    root, form = read_root(PYTHON_2[style])
    assert (vars(root["cellStates"][1]), form) == (
        {"name": "é", "length": 1.5, "id": 1},
        "tuple-v2",
    )


def test_any_other_global_is_refused_by_name_and_never_called(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    for value, name in (Touch(), "io.open"), (collections.Counter(), "collections.Counter"):
        with pytest.raises(LegacyPickleError, match=f"{name}, which is not on the allow-list"):
            read_pickle(dumps(colony(extra=value)))
    assert not list(tmp_path.iterdir())


LONG_LIST = b"]\x94(" + b"K\x01" * 20_000 + b"e0cbuiltins\nset\n\x940"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "cut short"),
        (b"N.N", "other data follows"),
        (b"NN.", "one value"),
        (b"\x82\x01.", "opcode"),
        (b"\x8e" + (2**60).to_bytes(8, "little") + b".", "not a pickle"),
        (b"cnumpy\nndarray\nK\x09\x85R.", "cannot be"),
        (b"cnumpy\ndtype\n}b.", "state is set on data"),
        (b"}" + b")" + b"\x85" * 100_000 + b"Ns.", "a key is a tuple"),
        (b"c_codecs\nencode\nVa\nVzlib\n\x86R.", "Latin-1"),
        (b"\x8f" * 200_000, "MiB of memory"),
        (LONG_LIST + b"h\x01h\x00\x85R" * 1000, "MiB of memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_or_oversized_pickle_is_refused(data, words):
    with pytest.raises(LegacyPickleError, match=words):
        unpickle(data)


def test_a_far_place_in_the_memo_takes_no_room():
    assert unpickle(b"K\x07r\xff\xff\xff\xff.") == 7


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"id": 4}, "cell 4 is listed under the key 3"),
        ({"idx": 1}, "both have idx 1"),
        ({"idx": 2}, "idx of cell 3 is 2"),
        ({"pos": ...}, "pos of cell 3 does not hold 3"),
        ({"pos": [0, np.nan, 0]}, "pos of cell 3 is nan"),
        ({"dir": [0, 0, 0]}, "dir of cell 3 is zero"),
        ({"length": 10**400}, "length of cell 3 is of type int"),
        ({"radius": 0}, "radius that is not above 0"),
        ({"cellType": 0.5}, "cellType of cell 3 is 0.5"),
        ({"species": [1.0]}, "species of cell 3 does not hold 2"),
    ],
)
def test_a_bad_cell_is_named(changes, words):
    data = dumps(colony(**changes))
    with pytest.raises(LegacyPickleError, match=words):
        colony_in(read_pickle(data), len(data))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_damage_gives_our_error_or_a_colony(protocol):
    whole, generator, refused = dumps(colony(), protocol), random.Random(protocol), 0
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(generator.randint(1, 3)):
            data[generator.randrange(len(data))] = generator.choice(whole)
        try:
            colony_in(read_pickle(bytes(data)), len(data))
        except LegacyPickleError:
            refused += 1
    assert 750 < refused < 1500
