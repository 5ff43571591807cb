"""Builds the files that the suite links against. numba-cuda's wheel has neither them nor their source."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import HOME

_STEM = "test_device_functions"
_SASS, _LTO = "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_90,code=lto_90"


def find_tool(name: str) -> str | None:
    """One of NVIDIA's programs, from its wheel or from PATH."""
    in_wheels = (tool for folder in sys.path for tool in Path(folder).glob(f"nvidia/*/bin/{name}"))
    return next(map(str, in_wheels), None) or shutil.which(name)


def build(folder: Path) -> Path | None:
    """The folder, once it holds them. Without them the tests that link are skipped."""
    nvcc = find_tool("nvcc")
    if nvcc is None:
        return None
    shutil.copy(HOME / "device_functions.cu", folder / f"{_STEM}.cu")
    compile_ = [nvcc, "-rdc=true", "-allow-unsupported-compiler"]
    # Only the first two read C++, which is what takes time.
    commands = [
        [*compile_, _SASS, "-c", "--keep", f"{_STEM}.cu", "-o", f"{_STEM}.o"],
        [*compile_, _LTO, "-ltoir", f"{_STEM}.cu", "-o", f"{_STEM}.ltoir"],
        [*compile_, _SASS, "-cubin", f"{_STEM}.ptx", "-o", f"{_STEM}.cubin"],
        [*compile_, _SASS, "-fatbin", f"{_STEM}.ptx", "-o", f"{_STEM}.fatbin"],
        [
            str(Path(nvcc).with_name("fatbinary")),
            f"--create={_STEM}_multi.fatbin",
            "--device-c",
            f"--image3=kind=elf,sm=90,file={_STEM}.cubin",
            f"--image3=kind=nvvm,sm=90,file={_STEM}.ltoir",
        ],
        ["ar", "rcs", f"{_STEM}.a", f"{_STEM}.o"],
    ]
    try:
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"warning: the tests that link will be skipped: {getattr(error, 'stderr', error)}", file=sys.stderr)
        return None
    return folder
