"""Reading pickled data without running what it names. Only NumPy's arrays and scalars load."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np

from sweepgate.base.errors import SweepgateError

_reconstruct: Any = np.zeros(0).__reduce__()[0]
_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy._core.multiarray", "_reconstruct"): _reconstruct,
    ("numpy._core.multiarray", "scalar"): np.float64().__reduce__()[0],
    ("numpy._core.numeric", "_frombuffer"): np.zeros(1).__reduce_ex__(5)[0],
    ("_codecs", "encode"): str.encode,  # how protocol 2 spells bytes
}


class _DataUnpickler(pickle.Unpickler):
    records: tuple[type, ...] = ()

    def find_class(self, module: str, name: str) -> Any:
        for record in self.records:
            if (record.__module__, record.__qualname__) == (module, name):
                return record
        key = (module.replace("numpy.core.", "numpy._core."), name)  # NumPy 1 wrote the former
        if key not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and loading could run code")
        return _ALLOWED[key]


def unpickle(stream: IO[bytes], name: object, records: tuple[type, ...] = ()) -> Any:
    """Plain containers, numbers, text, NumPy arrays and the dataclasses in `records`.

    `name` says which file, in a message.
    """
    unpickler = _DataUnpickler(stream)
    unpickler.records = records
    try:
        return unpickler.load()
    except Exception as error:  # a damaged pickle may raise anything
        raise SweepgateError(f"{name} is not a pickle of plain data: {error}") from error


def load_pickled_npy(path: Path) -> Any:
    """The object that `numpy.save` pickled into a `.npy` file."""
    try:
        with path.open("rb") as stream:
            if np.lib.format.read_magic(stream) == (1, 0):
                np.lib.format.read_array_header_1_0(stream)
            else:
                np.lib.format.read_array_header_2_0(stream)
            value = unpickle(stream, path)
    except (OSError, ValueError) as error:
        raise SweepgateError(f"{path} cannot be read as a .npy file: {error}") from error
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
