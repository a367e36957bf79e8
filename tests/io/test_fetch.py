import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

README = (
    "SUMMARY\n=====\nFilms.\n\nUSAGE LICENSE\n=====\n\nFor research only.\n\nCITATION\n=====\nUs."
)


@pytest.fixture
def mirror(tmp_path):
    folder = tmp_path / "served" / "movielens"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "ml-100k.zip", "w") as archive:
        archive.writestr("ml-100k/README", README)
        archive.writestr("../../u.data", "1\t2\t3\t4\n")
    (folder / "ml-1m.zip").write_text("<html>moved</html>")
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield ["--mirror", f"http://127.0.0.1:{server.server_port}", "--output", tmp_path / "data"]
        server.shutdown()


def test_fetch_unpacks_inside_its_folder_and_shows_the_licence(mcusia, mirror, tmp_path):
    assert mcusia("fetch", "ml-100k", *mirror).out["licence"] == "For research only."
    assert (tmp_path / "data" / "ml-100k" / "u.data").read_text() == "1\t2\t3\t4\n"
    assert "For research only." in mcusia("fetch", "ml-100k", *mirror, as_json=False).out


@pytest.mark.parametrize("name", ["ml-1m", "hetrec-2k"])
def test_a_failed_download_leaves_nothing(mcusia, mirror, tmp_path, name):
    assert "cannot fetch" in mcusia("fetch", name, *mirror, status=1).err
    assert not list((tmp_path / "data").iterdir())
