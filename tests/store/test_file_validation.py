"""Corrupt and modified run files are rejected with an InputError."""

import re

import h5py
import pytest

import fastirt
from fastirt import InputError
from tests.store.support import list_file_names, remove_checksums

pytestmark = pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")


@pytest.mark.parametrize(
    ("corrupt_bytes", "expected_message"),
    [
        (lambda image: b"", "is empty"),
        (lambda image: b"person,item1\n1,0\n", "not a run file"),
        (lambda image: image[:-1], "is truncated"),
        (lambda image: image[:20], "damaged"),
        (lambda image: re.sub(rb"(?s)(GCOL.{12}).{64}", rb"\1" + bytes(64), image), "labels"),
        (lambda image: image[:2000].ljust(len(image), b"\0"), "damaged"),
    ],
)
def test_a_corrupt_file_is_rejected(corrupt_bytes, expected_message, run_path, run_command):
    run_path.write_bytes(corrupt_bytes(run_path.read_bytes()))
    for command in ("summary fit.h5", "resume fit.h5 --iter 50"):
        assert expected_message in run_command(command, status=2).stderr
    assert list_file_names() == ["fit.h5"]


def replace_dataset(path, create_dataset):
    """Return a function that replaces the dataset `path` of a file by calling `create_dataset`."""

    def modify_file(file):
        shape = file[path].shape
        del file[path]
        create_dataset(file, path, shape)

    return modify_file


def create_virtual_dataset(file, path, shape):
    layout = h5py.VirtualLayout(shape, "f8")
    layout[:] = h5py.VirtualSource("other.h5", "x", shape)
    file.create_virtual_dataset(path, layout)


def create_external_dataset(file, path, shape):
    file.create_dataset(path, shape, "u1", external=[("private.txt", 0, shape[0])])


def create_plugin_dataset(file, path, shape):
    file.create_dataset(path, shape, "f8", compression=32004, allow_unknown_filter=True)


def set_first_element(path, value):
    """Return a function that sets element 0 of the dataset `path` of a file to `value`."""
    return lambda file: file[path].__setitem__(0, value)


def remove_last_slope(file):
    """Shorten the draws and their summary together, so that only the item count disagrees."""
    for path in ("posterior/slope", "summary/slope"):
        values = file[path][..., :-1]
        del file[path]
        file[path] = values


MODIFICATIONS = {
    "no version": (lambda file: file.attrs.pop("format_version"), "not a run of fastirt"),
    "later version": (lambda file: file.attrs.modify("format_version", 99), "format 99.*Upgrade"),
    "kind": (lambda file: file.attrs.modify("kind", "os.system"), "no kind of run"),
    "settings": (lambda file: file.attrs.modify("settings", "{"), "damaged"),
    "no data": (lambda file: file.pop("observed_data"), "damaged"),
    "no draws": (lambda file: file.pop("posterior/slope"), "draws of slope"),
    "slope count": (remove_last_slope, "draws of slope"),
    "draw count": (set_first_element("sampler/counter", 31), "lacks draws"),
    "item index": (set_first_element("observed_data/answer_item", 200), "responses do not match"),
    "no item index": (lambda file: file.pop("observed_data/answer_item"), "responses do not match"),
    "category index": (
        set_first_element("observed_data/answer_grade", 2),
        "responses do not match",
    ),
    "response count": (set_first_element("observed_data/answered", 500), "responses do not match"),
    "link": (lambda file: file.update(more=h5py.ExternalLink("other.h5", "/")), "is a link"),
    "virtual": (replace_dataset("posterior/slope", create_virtual_dataset), "from other files"),
    "external": (
        replace_dataset("observed_data/answer_grade", create_external_dataset),
        "from other files",
    ),
    "plugin": (replace_dataset("posterior/slope", create_plugin_dataset), "plugin"),
}


@pytest.mark.parametrize("name", MODIFICATIONS)
def test_a_modified_file_is_rejected(name, run_path):
    modify_file, expected_message = MODIFICATIONS[name]
    remove_checksums(run_path)
    with h5py.File(run_path, "r+") as file:
        modify_file(file)
    with pytest.raises(InputError, match=expected_message), fastirt.load(run_path) as run:
        run.table("persons")
