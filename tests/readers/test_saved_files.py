"""Every reader gives the clean file's result for a file as people save it, or names the cause."""

import codecs
import contextlib
import hashlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from retick import RetickError
from retick_runner._models import open_model
from tests.readers.table import FIXTURES, GIB, KIB, MIB, READERS

TEXT = [name for name, reader in READERS.items() if reader.is_text]
BINARY = [name for name in READERS if name not in TEXT]


def crlf(text):
    return text.replace("\n", "\r\n")


SAVES = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: crlf(text).encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank ends": lambda text: f"\n\n{text}\n \n\n".encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "wide: PowerShell": lambda text: codecs.BOM_UTF16_LE + crlf(text).encode("utf-16-le"),
    "wide: big-endian": lambda text: codecs.BOM_UTF16_BE + crlf(text).encode("utf-16-be"),
    "wide: no mark": lambda text: text.encode("utf-16-le"),
    "wide: big-endian, no mark": lambda text: text.encode("utf-16-be"),
    "wide: UTF-32": lambda text: text.encode("utf-32"),
}
# What is refused, with the words that name the cause.
REFUSED = {
    ("model", "wide"): "UTF-16.*save it as UTF-8",
    ("snippet", "wide"): "UTF-16",
    ("streams", "blank lines"): "line 1 of run-a is ''",
}
MANGLINGS = {
    "PowerShell 5": (lambda data: crlf(data.decode("cp437")).encode("utf-16"), "saved as text"),
    "PowerShell 6": (lambda data: data.decode(errors="replace").encode(), "saved as text"),
    "editor": (lambda data: data.decode("latin-1").encode("utf-8-sig"), "saved as text"),
    "text mode": (lambda data: data.replace(b"\n", b"\r\n"), "CRLF.*text mode"),
}


@pytest.fixture
def read(tmp_path, name):
    (folder := tmp_path / "mes données").mkdir()

    def read(data):
        read.path.write_bytes(data)
        return READERS[name].read(str(read.path))

    read.path = folder / f"l'été (1){READERS[name].suffix}"
    return read


@pytest.mark.parametrize("name", TEXT)
def test_text_is_read_however_it_was_saved(name, read):
    text = READERS[name].samples()[0].decode()
    clean = read(text.encode())
    for way, save in SAVES.items():
        if cause := REFUSED.get((name, way.partition(":")[0])):
            with pytest.raises(RetickError, match=cause):
                read(save(text))
        else:
            assert read(save(text)) == clean, way


@pytest.mark.parametrize("name", sorted({*TEXT} - {"snippet", "streams"}))
def test_text_that_cannot_be_decoded_is_named(name, read):
    sample = READERS[name].samples()[0]
    for data, cause in (
        (b"\n\n\xe9" + sample, r"line 3 (is not valid UTF-8|of)"),
        (sample + "more\r\n".encode("utf-16-le"), "mixes encodings"),
        ((FIXTURES / "v1/fixed.rtl").read_bytes()[1:], "not text|is not `<tick>"),
    ):
        with pytest.raises(RetickError, match=cause):
            read(data)


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_file_that_was_treated_as_text_is_named_as_such(name, read):
    sample = READERS[name].samples()[0]
    read(sample)
    for mangle, cause in MANGLINGS.values():
        with pytest.raises(RetickError, match=cause) as caught:
            read(mangle(sample))
        assert "again as binary" in str(caught.value)
    with pytest.raises(RetickError) as caught:
        read(sample[:40] + b"\xfe" * 8 + sample[48:])
    assert "as binary" not in str(caught.value)


def test_a_model_whose_line_ends_changed_its_digest_is_told_so(tmp_path):
    source = READERS["model"].samples()[0]
    (path := tmp_path / "m.py").write_bytes(source.replace(b"\n", b"\r\n"))
    with pytest.raises(RetickError, match="line ends"):
        open_model(path, sha256=hashlib.sha256(source).hexdigest())


IN_A_LOCALE = """
import locale, os, sys
from tests.readers.table import READERS
locale.setlocale(locale.LC_ALL, "")  # as a host in C does
print(sys.getfilesystemencoding(), locale.localeconv()["decimal_point"])
for name, reader in READERS.items():
    print(ascii(reader.read(os.path.join(sys.argv[1], name + reader.suffix))))
"""


@pytest.mark.parametrize(("locale", "facts"), [("C", "ascii ."), ("de_DE.latin1", "iso8859-1 ,")])
def test_no_result_depends_on_the_locale(locale, facts, tmp_path):
    (folder := tmp_path / "mes données").mkdir()
    expected = [facts]
    for name, reader in READERS.items():
        (path := folder / f"{name}{reader.suffix}").write_bytes(reader.samples()[0])
        expected.append(ascii(reader.read(str(path))))
    if locale != "C":
        with contextlib.suppress(OSError):
            subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / locale])
        if not (tmp_path / locale / "LC_NUMERIC").exists():
            pytest.skip("needs localedef and its sources: apt install locales")
    settings = {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run(
        [sys.executable, "-c", IN_A_LOCALE, folder],
        env=os.environ | settings | {"LOCPATH": str(tmp_path)},
        cwd=FIXTURES.parent,
        capture_output=True,
    )
    assert result.stdout.decode().splitlines() == expected, result.stderr


@pytest.mark.parametrize("name", [name for name in READERS if READERS[name].size])
def test_a_file_beyond_the_limit_is_refused_unread(name, read):
    read.path.touch()
    os.truncate(read.path, READERS[name].size + 1)
    with pytest.raises(RetickError, match=f"larger than {READERS[name].size:,} bytes"):
        READERS[name].read(str(read.path))


@pytest.mark.parametrize("name", ["checkpoint", "log"])
def test_a_huge_file_or_a_length_that_lies_is_refused_unread(name, read):
    sample = READERS[name].samples()[0]
    header = sample[: sample.index(b"\x93\x01\xc4")]
    with pytest.raises(RetickError, match="claims 4294967311 bytes"):
        read(header + b"\x93\x01\xc6\xff\xff\xff\xff" + bytes(99))
    read.path.write_bytes(sample[:40])
    os.truncate(read.path, 64 * GIB)
    with pytest.raises(RetickError, match="damaged"):
        READERS[name].read(str(read.path))


@pytest.mark.parametrize("name", ["config", "matrix", "manifest", "hashes", "pickle", "log"])
def test_an_endless_pipe_is_refused(name, read):
    def pour():
        with contextlib.suppress(BrokenPipeError):
            while True:
                os.write(inlet, b"\n" * 64 * KIB)

    outlet, inlet = os.pipe()
    (pourer := threading.Thread(target=pour)).start()
    try:
        with pytest.raises(RetickError, match=r"larger than|in a row|plain file|special file"):
            READERS[name].read(f"/dev/fd/{outlet}")
    finally:
        os.close(outlet)
        pourer.join()
        os.close(inlet)


@pytest.mark.parametrize("name", [name for name in READERS if READERS[name].depth])
def test_nesting_is_refused_from_the_limit_on(name, read):
    start, brackets, end = {
        ".json": ("", "[]", ""),
        ".toml": ("a = ", "[]", ""),
        ".py": ("a = ", "[]", ""),
        ".cl": ("rates[0] = ", "()", ";"),
    }[READERS[name].suffix]

    def message(depth):
        try:
            read(f"{start}{brackets[0] * depth}1{brackets[1] * depth}{end}".encode())
        except RetickError as error:
            return str(error).replace(str(read.path), "")
        return ""

    assert "nested" not in message(READERS[name].depth)
    assert "nested" in message(READERS[name].depth + 1)
    assert "nested" in message(100_000)


@pytest.mark.parametrize("name", TEXT)
def test_a_huge_number_is_refused(name, read):
    sample = READERS[name].samples()[0]
    with pytest.raises(RetickError):
        read(re.sub(rb"(?<![\w.])[01](?![\w.])", b"9" * 100_000, sample, count=1))


def test_the_manual_states_each_limit():
    page = Path(FIXTURES.parent, "docs/limits.md").read_text(encoding="utf-8")
    for name, reader in READERS.items():
        row = re.search(rf"^\|[^|]*{name}.*", page, re.MULTILINE | re.IGNORECASE)[0]
        size, depth = row.split(" | ")[1:3]
        if reader.size:
            unit = "GiB" if reader.size >= GIB else "MiB"
            assert size.startswith(f"{reader.size // (GIB if unit == 'GiB' else MIB)} {unit}"), name
        assert reader.depth is None or depth.split()[0] == str(reader.depth), name
