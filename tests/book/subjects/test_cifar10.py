"""The CIFAR-10 loader, on small files in the official layout and a server on loopback."""

import functools
import hashlib
import http.server
import socket
import tarfile
import threading

import numpy as np
import pytest

from nsdm_book.subjects import cifar10 as loader
from nsdm_book.subjects.cifar10 import cifar10, download


def record(label):
    """One image whose pixel at (colour, row, column) can be worked out from its label."""
    pixels = [
        (label + 50 * colour + 3 * row + column) % 256
        for colour in range(3)
        for row in range(32)
        for column in range(32)
    ]
    return bytes([label, *pixels])


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "site" / "cifar-10-batches-bin"
    folder.mkdir(parents=True)
    files = {"data_batch_1": [3, 1, 4], "data_batch_2": [5, 9], "test_batch": [2, 7]}
    for name, labels in files.items():
        (folder / f"{name}.bin").write_bytes(b"".join(map(record, labels)))
    return folder


@pytest.fixture
def archive(folder):
    path = folder.with_name("cifar.tar.gz")
    with tarfile.open(path, "w:gz") as tar:
        for file in sorted(folder.iterdir(), reverse=True):
            tar.add(file, f"{folder.name}/{file.name}")
    return path


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def url(archive):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=archive.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{archive.name}"
        server.shutdown()


def checksum(path):
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_folder_its_parent_and_an_archive_give_the_first_images(folder, archive):
    for source in (folder, str(folder.parent), archive):
        images, labels = cifar10("train", 4, source)
        assert labels.tolist() == [3, 1, 4, 5]
        assert images.shape == (4, 3, 32, 32)
        assert images[3, 2, 7, 11] == 5 + 50 * 2 + 3 * 7 + 11
        assert cifar10("test", 2, source)[1].tolist() == [2, 7]


def test_without_a_source_it_downloads_once(url, archive, tmp_path, monkeypatch):
    local = functools.partial(download, url, checksum(archive), tmp_path / "cache")
    monkeypatch.setattr(loader, "download", local)
    first = cifar10("train", 5)
    archive.unlink()
    np.testing.assert_array_equal(cifar10("train", 5)[0], first[0])
    assert first[1].tolist() == [3, 1, 4, 5, 9]


def test_a_damaged_cache_is_downloaded_again(url, archive, tmp_path):
    download(url, checksum(archive), tmp_path / "cache").write_bytes(b"rubbish")
    assert download(url, checksum(archive), tmp_path / "cache").read_bytes() == archive.read_bytes()


def test_a_download_that_fails_its_checksum_is_not_kept(url, archive, tmp_path):
    expected = checksum(archive)
    archive.write_bytes(archive.read_bytes()[:-20])
    with pytest.raises(ValueError, match="failed its checksum"):
        download(url, expected, tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_no_connection_says_what_to_do(archive, tmp_path):
    with socket.socket() as deaf:  # It holds a port and never listens.
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match=r"could not download.*--data"):
            download(f"http://127.0.0.1:{deaf.getsockname()[1]}/a", checksum(archive), tmp_path)


def test_a_missing_page_is_an_error(url, archive, tmp_path):
    with pytest.raises(OSError, match=r"could not download.*404"):
        download(url + ".moved", checksum(archive), tmp_path / "cache")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(record(1)[:-1], "truncated"), (b"", "truncated"), (record(10), "label above 9")],
    ids=["short", "empty", "label"],
)
def test_a_damaged_file_is_named(folder, content, cause):
    (folder / "data_batch_2.bin").write_bytes(content)
    with pytest.raises(ValueError, match=rf"data_batch_2\.bin .*{cause}"):
        cifar10("train", 4, folder)


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.9])
def test_a_truncated_archive_is_named(archive, kept):
    archive.write_bytes(archive.read_bytes()[: int(kept * archive.stat().st_size)])
    with pytest.raises(ValueError, match=r"cifar\.tar\.gz is truncated"):
        cifar10("train", 5, archive)


def test_images_after_a_missing_file_do_not_count_as_the_first(folder):
    (folder / "data_batch_2.bin").rename(folder / "data_batch_3.bin")
    with pytest.raises(ValueError, match=r"asked for 4 train images, but .* holds 3"):
        cifar10("train", 4, folder)


def test_bad_requests_name_their_cause(folder, tmp_path):
    with pytest.raises(ValueError, match=r"asked for 3 test images, but .* holds 2"):
        cifar10("test", 3, folder)
    with pytest.raises(ValueError, match="count"):
        cifar10("test", 0, folder)
    with pytest.raises(ValueError, match="split"):
        cifar10("valid", 1, folder)
    with pytest.raises(FileNotFoundError, match="no CIFAR-10 folder or archive"):
        cifar10("test", 1, tmp_path / "nowhere")
    with pytest.raises(FileNotFoundError, match="binary version"):
        cifar10("test", 1, tmp_path)


def test_no_flipped_bit_of_an_archive_changes_a_pixel(archive):
    whole, images = archive.read_bytes(), cifar10("train", 5, archive)[0]
    refused = 0
    for place in range(0, len(whole), 7):
        archive.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:  # A few bytes, such as the date, mean nothing.
            np.testing.assert_array_equal(cifar10("train", 5, archive)[0], images)
        except ValueError as error:
            refused += archive.name in str(error)
    assert refused > 0.9 * len(whole) / 7


def test_a_file_cut_at_a_record_is_not_filled_up_from_the_next(folder):
    (folder / "data_batch_1.bin").write_bytes(record(3))
    with pytest.raises(ValueError, match=r"data_batch_1\.bin .*truncated"):
        cifar10("train", 2, folder)


def test_a_folder_may_hold_the_archive_unextracted(archive, tmp_path):
    archive.rename(tmp_path / "cifar-10-binary.tar.gz")
    assert cifar10("test", 2, tmp_path)[1].tolist() == [2, 7]
