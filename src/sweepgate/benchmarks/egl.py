"""Which EGL device a job draws on. EGL numbers the GPUs in its own order, not in CUDA's."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any

from sweepgate.base.errors import SweepgateError
from sweepgate.base.gpus import NONE

EGL_EXTENSIONS = 0x3055
EGL_PLATFORM_DEVICE_EXT = 0x313F
EGL_CUDA_DEVICE_NV = 0x323A
MAX_DEVICES = 64
DEVICE_VARIABLE = "MUJOCO_EGL_DEVICE_ID"  # the user's own choice, which stands


@dataclass(frozen=True)
class Device:
    nvidia: bool
    cuda: int | None = None  # its place among the visible CUDA devices; None if it is hidden


def match(devices: Sequence[Device], visible: str | None) -> int | None:
    """The index of the job's first CUDA device, given `CUDA_VISIBLE_DEVICES`.

    The driver has already applied that variable to `Device.cuda`, be it numbers or UUIDs.
    """
    if visible is not None and visible.strip() in NONE:
        return None
    return next((index for index, device in enumerate(devices) if device.cuda == 0), None)


def preference(devices: Sequence[Device], visible: str | None) -> list[int]:
    """Indices to try: the job's own GPU, then software, and last GPUs that may be other jobs'."""
    own = match(devices, visible)
    return sorted(range(len(devices)), key=lambda index: (index != own, devices[index].nvidia))


def egl_device() -> int | None:
    """The EGL index of the job's first CUDA device; None if no NVIDIA EGL device is that one."""
    if (chosen := _chosen(_handles())) is not None:
        return chosen
    return match([_describe(h) for h in _handles()], os.environ.get("CUDA_VISIBLE_DEVICES"))


def working_device() -> int | None:
    """The most fitting EGL device whose driver starts; None if there is none."""
    handles = _handles()
    if (chosen := _chosen(handles)) is not None:
        return chosen
    order = preference([_describe(h) for h in handles], os.environ.get("CUDA_VISIBLE_DEVICES"))
    return next((index for index in order if _starts(handles[index])), None)


def _chosen(handles: list[int]) -> int | None:
    if not (text := os.environ.get(DEVICE_VARIABLE, "").strip()) or not handles:
        return None
    if not (text.isdecimal() and int(text) < len(handles) and _starts(handles[int(text)])):
        raise SweepgateError(
            f"{DEVICE_VARIABLE} is {text!r}, and no such EGL device starts here (it lists "
            f"{len(handles)}, from 0). Unset it, and each job draws on its own GPU"
        )
    return int(text)


@functools.lru_cache(None)
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libEGL.so.1")
    library.eglGetProcAddress.restype = c_void_p
    return library


def _function(name: str, result: Any, *arguments: Any) -> Any:
    address = _library().eglGetProcAddress(name.encode())
    if not address:
        raise OSError(f"libEGL has no {name}")
    return ctypes.CFUNCTYPE(result, *arguments)(address)


def _handles() -> list[int]:
    try:
        query = _function("eglQueryDevicesEXT", c_uint, c_int, POINTER(c_void_p), POINTER(c_int))
    except OSError:  # no libEGL, or no driver behind it
        return []
    handles, count = (c_void_p * MAX_DEVICES)(), c_int()
    query(MAX_DEVICES, handles, byref(count))
    return [handle for handle in handles[: count.value] if handle]


def _describe(handle: int) -> Device:
    text = _function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    if b"EGL_NV_device_cuda" not in (text(handle, EGL_EXTENSIONS) or b""):
        return Device(nvidia=False)
    attribute = _function("eglQueryDeviceAttribEXT", c_uint, c_void_p, c_int, POINTER(c_ssize_t))
    ordinal = c_ssize_t(-1)
    answered = attribute(handle, EGL_CUDA_DEVICE_NV, byref(ordinal))
    return Device(nvidia=True, cuda=ordinal.value if answered else None)


def _starts(handle: int) -> bool:
    display_of = _function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    initialize = _function("eglInitialize", c_uint, c_void_p, c_void_p, c_void_p)
    display = display_of(EGL_PLATFORM_DEVICE_EXT, handle, None)
    return bool(display and initialize(display, None, None))
