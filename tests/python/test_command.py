"""The wheel's `kdrv` command. tests/src/cli/ tests the same code as a program."""

import re
from pathlib import Path

import kdrv

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.py"


def command(*arguments):
    return f"import sys\nfrom kdrv._command import main\nsys.argv[1:] = {arguments!r}\nsys.exit(main())"


def test_it_compiles_and_gives_the_usual_statuses(run_script):
    assert ".entry saxpy__tuned" in run_script(command(str(SAXPY))).stdout
    assert run_script(command("--version")).stdout == f"kdrv {kdrv.__version__}\n"
    assert [run_script(command(*words)).returncode for words in (["absent.py"], ["--absent"])] == [1, 2]


def test_doctor_finds_the_wheels_of_its_own_environment(run_script):
    done = run_script(command("doctor"), PATH="/usr/bin:/bin", VIRTUAL_ENV="")
    assert all(re.search(rf"^ok +{name} ", done.stdout, re.MULTILINE) for name in ("libdevice", "NVRTC", "ptxas"))


def test_doctor_lists_the_gpus(run_on_mock):
    done = run_on_mock(command("doctor"), MOCK_GPUS="2")
    assert re.search(r"^ok +driver +CUDA 12\.4\nok +GPU 0 .*: sm_\d+, .*\nok +GPU 1 ", done.stdout, re.MULTILINE)
    assert (done.returncode, "so kernels run on cuda" in done.stdout) == (0, True)


def test_doctor_says_when_there_is_no_gpu_or_the_driver_is_too_old(run_on_mock):
    none = run_on_mock(command("doctor"), MOCK_GPUS="0")
    assert (none.returncode, "the NVIDIA driver found no GPU" in none.stdout) == (0, True)
    old = run_on_mock(command("doctor"), MOCK_VERSION="11020")
    assert re.search(r"^broken +driver .* CUDA 11\.2, and kdrv needs 11\.4 .*\n +help: ", old.stdout, re.MULTILINE)
    assert old.returncode == 1
