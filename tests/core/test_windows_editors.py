"""config/bot.toml and .env as Notepad and PowerShell save them."""

import pytest

from tests.support import make_workspace

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("folder", ["prices", "données", "Börse €"])
def test_the_config_is_read(tmp_path, encoding, folder):
    workspace = make_workspace(tmp_path)
    text = f"symbols = ['brk-b']\r\n\r\n[data]\r\npath = 'C:\\{folder}'  # files\r\n"
    workspace.config_file.write_bytes(text.encode(encoding))
    config = workspace.config()
    assert (config.symbols, config.data.path) == (("BRK.B",), f"C:\\{folder}")


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("comment", ["", "# clés d\u2019accès\r\n"])
def test_the_keys_are_read(tmp_path, encoding, comment):
    text = f'APCA_API_KEY_ID=PKWINDOWS123 \r\n{comment}APCA_API_SECRET_KEY = "x9Zq/7Lw+Secret"\r\n'
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    assert make_workspace(tmp_path).secrets().alpaca_keys() == ("PKWINDOWS123", "x9Zq/7Lw+Secret")
