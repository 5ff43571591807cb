"""As much of `cupy` and `cupyx.scipy.sparse` as kdrv uses, on the simulator's memory. This module stands for both."""

import types

import numpy as np
import scipy.sparse

import kdrv.cuda

# What would have waited for the GPU.
waits = []


class ndarray:
    def __init__(self, shape, dtype, memptr):
        self.shape, self.ndim, self.dtype, self.data = shape, len(shape), np.dtype(dtype), memptr

    @property
    def __cuda_array_interface__(self):
        data = (self.data.ptr, False)
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "stream": 1, "version": 3}

    def _view(self):
        return kdrv.cuda.as_cuda_array(self, sync=False)

    def __len__(self):
        return self.shape[0]

    def __getitem__(self, index):
        if isinstance(index, slice):
            return asarray(self._view()[index])
        return self.get()[index]

    def get(self):
        waits.append(self)
        return self._view().copy_to_host()

    def astype(self, dtype):
        return asarray(self._view().copy_to_host().astype(dtype))

    def copy(self):
        return self.astype(self.dtype)


def asarray(array):
    array = kdrv.cuda.to_device(array) if isinstance(array, np.ndarray) else array
    memory = cuda.UnownedMemory(array.__cuda_array_interface__["data"][0], array.nbytes, array)
    return ndarray(array.shape, array.dtype, cuda.MemoryPointer(memory, 0))


cuda = types.SimpleNamespace(
    get_current_stream=lambda: types.SimpleNamespace(ptr=0),
    UnownedMemory=lambda ptr, size, owner: types.SimpleNamespace(ptr=ptr, owner=owner),
    MemoryPointer=lambda mem, offset: types.SimpleNamespace(ptr=mem.ptr + offset, mem=mem),
)


class csr_matrix:
    format = "csr"

    def __init__(self, given, shape=None, dtype=None, copy=False):
        if isinstance(given, tuple) and len(given) == 3:
            given = tuple(part.get() for part in given)
        self._take(scipy.sparse.csr_matrix(given, shape, dtype))

    def _take(self, host):
        self.shape, self.has_canonical_format = host.shape, host.has_canonical_format
        self.data, self.indices, self.indptr = map(asarray, (host.data, host.indices, host.indptr))

    @property
    def nnz(self):
        return len(self.data)

    def get(self):
        return scipy.sparse.csr_matrix((self.data.get(), self.indices.get(), self.indptr.get()), self.shape)

    def sum_duplicates(self):
        (host := self.get()).sum_duplicates()
        self._take(host)


def issparse(value):
    return isinstance(value, csr_matrix)
