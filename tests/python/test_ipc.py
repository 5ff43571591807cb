"""Another process works in this one's device memory."""

import pickle

import numpy as np
import pytest

from kdrv import cuda
from kdrv.errors import DeviceError


def test_another_process_writes_through_a_views_handle(run_script, device_kind):
    whole = cuda.to_device(np.arange(12).reshape(3, 4))
    handles = pickle.dumps([whole[::-1, 1].get_ipc_handle(), whole[:0].get_ipc_handle()])
    source = f"""
        import pickle

        column, empty = pickle.loads({handles!r})
        with column as array, empty as nothing:
            print(array.copy_to_host(), nothing.shape)
            array[0] = -1
        array.copy_to_host()
        """
    process = run_script(source, KDRV_DEVICE=device_kind)
    assert process.stdout == "[9 5 1] (0, 4)\n"
    assert "its IPC handle or its mapping was closed" in process.stderr
    assert whole.copy_to_host()[2].tolist() == [8, -1, 10, 11]


def test_a_handle_that_cannot_be_opened_says_why():
    with pytest.raises(DeviceError, match="open the IPC handle"):
        cuda.device_array(4).get_ipc_handle().open()
    with pytest.raises(ValueError, match="64 bytes, not 3"), cuda.open_ipc_array(b"abc", 4, np.int8):
        pass
