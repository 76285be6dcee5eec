"""What really draws a simulator's frames, and why a job with a GPU may not draw on it."""

from __future__ import annotations

import ctypes.util
import os
from pathlib import Path

from sweepgate.base.gpus import visible_gpus

LAVAPIPE = "lavapipe"  # Vulkan on the CPU
SOFTWARE = ("llvmpipe", "softpipe", "swrast", "osmesa", "tiny", LAVAPIPE)
FALLBACKS = ("osmesa", "tiny", LAVAPIPE)  # no benchmark's own pictures are drawn with these
VENDOR_FOLDERS = ("/etc/glvnd/egl_vendor.d", "/usr/share/glvnd/egl_vendor.d")


def renderer_name(backend: str, gl_renderer: str) -> str:
    """As `egl (llvmpipe)` or `egl (NVIDIA)`. Two models of GPU are one renderer."""
    return f"{backend} ({gl_renderer.split()[0]})" if gl_renderer.strip() else backend


def vulkan_renderer(on_gpu: bool) -> str:
    return "vulkan (NVIDIA)" if on_gpu else LAVAPIPE


def backend_of(renderer: str | None) -> str:
    return (renderer or "").partition(" ")[0]


def in_software(renderer: str | None) -> bool:
    return any(word in (renderer or "").lower() for word in SOFTWARE)


def why_in_software(renderer: str | None) -> str | None:
    """The cause and its cure, if this job has a GPU and draws on the CPU."""
    if not (in_software(renderer) and (gpus := visible_gpus())):
        return None
    folders = os.environ.get("__EGL_VENDOR_LIBRARY_DIRS", ":".join(VENDOR_FOLDERS)).split(":")
    files = os.environ.get("__EGL_VENDOR_LIBRARY_FILENAMES") or [
        str(file) for folder in folders for file in Path(folder).glob("*.json")
    ]
    if any(gpu.startswith("MIG-") for gpu in gpus):
        return "a MIG slice cannot draw, so ask for a whole GPU"
    if renderer == LAVAPIPE:
        return "Vulkan does not offer it, so add NVIDIA's nvidia_icd.json to VK_ICD_FILENAMES"
    if "MUJOCO_EGL_DEVICE_ID" in os.environ:
        return "MUJOCO_EGL_DEVICE_ID chooses that device; unset it, and the job draws on its GPU"
    if not ctypes.util.find_library("EGL_nvidia"):
        return (
            "the NVIDIA driver's libEGL_nvidia is missing, so have its GL part installed (in a "
            "container, pass --nv, or set NVIDIA_DRIVER_CAPABILITIES=all)"
        )
    if "nvidia" not in str(files):
        return (
            "EGL has no vendor file for NVIDIA. Point __EGL_VENDOR_LIBRARY_FILENAMES at a file "
            'with {"file_format_version": "1.0.0", "ICD": {"library_path": "libEGL_nvidia.so.0"}}'
        )
    return "NVIDIA's EGL does not offer this job's GPU, as on a MIG slice; ask for a whole GPU"
