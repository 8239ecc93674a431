"""Nested dicts and lists of arrays in one ``.npz`` file, with no pickle."""

import json
import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = "hamon run"
VERSION = 1


def write(path: str | os.PathLike, contents: dict[str, Any]) -> None:
    """Write a new file beside ``path`` and then rename it, so that a failure harms no old one."""
    arrays: dict[str, Any] = {}

    def stand_in(array: Any) -> dict[str, str]:
        arrays[name := f"array_{len(arrays)}"] = np.asarray(array)
        if arrays[name].dtype.hasobject:
            raise TypeError(f"A {type(array).__name__} cannot be saved without pickling it.")
        return {"__array__": name}

    header = json.dumps({"format": FORMAT, "version": VERSION, **contents}, default=stand_in)
    path = Path(path).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist; make it first.")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with open(Path(folder, "run"), "wb") as file:
            np.savez(file, header=np.frombuffer(header.encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)


def read(path: str | os.PathLike) -> dict[str, Any]:
    """What ``write`` wrote, or a refusal that names the file."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = arrays["header"].tobytes()
                about = json.loads(header)
                if about["format"] == FORMAT and about["version"] <= VERSION:
                    return json.loads(
                        header,
                        object_hook=lambda x: arrays[x["__array__"]] if "__array__" in x else x,
                    )
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} is not a run saved by hamon, or it is damaged or cut short ({error})."
            ) from None
    if about["format"] != FORMAT:
        raise ValueError(f"{path} is not a run saved by hamon.")
    raise ValueError(
        f"{path} has format version {about['version']}, and this hamon reads up to {VERSION}; "
        "upgrade hamon to open it."
    )
