"""A stand-in for CuPy, whose arrays refuse to meet NumPy's. It has only calls and keywords that CuPy has."""

from types import ModuleType, SimpleNamespace

import numpy as np

KEYWORDS = {"axis", "axis1", "axis2", "copy", "dtype", "keepdims", "norm", "out"}
METHODS = "argmax astype clip conj diagonal max mean min reshape sum swapaxes take transpose view".split()
OPERATORS = "add sub mul truediv matmul pow".split()
FUNCTIONS = "abs ascontiguousarray concatenate empty exp eye matmul maximum multiply ones sqrt stack zeros".split()


def unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a NumPy array reached the device without a transfer")
    if isinstance(value, tuple | list):
        return type(value)(map(unwrap, value))
    return value._array if isinstance(value, DeviceArray) else value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    return tuple(map(wrap, value)) if isinstance(value, tuple) else value


def on_device(function):
    def call(*arguments, **keywords):
        assert keywords.keys() <= KEYWORDS, keywords
        return wrap(function(*unwrap(arguments), **{key: unwrap(value) for key, value in keywords.items()}))

    return call


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, array):
        self._array = array

    def __array__(self, *arguments, **keywords):
        raise TypeError("a device array reached NumPy without a transfer")

    def __getattr__(self, name):
        if name in ("shape", "strides", "dtype", "ndim", "itemsize", "real", "imag", "T"):
            return wrap(getattr(self._array, name))
        raise AttributeError(name)

    def copy(self, order="C"):
        return DeviceArray(self._array.copy(order))


SPECIAL = [f"{side}{name}" for name in OPERATORS for side in ("", "r", "i")]
for method in METHODS + [f"__{name}__" for name in (*SPECIAL, "getitem", "setitem", "len", "int", "gt", "ne")]:
    setattr(DeviceArray, method, on_device(getattr(np.ndarray, method)))


def solve_quietly(matrices, right):
    """CuPy gives NaN for a singular matrix, and does not raise."""
    try:
        return np.linalg.solve(matrices, right)
    except np.linalg.LinAlgError:
        return np.full_like(right, np.nan)


def make(free_bytes=1 << 30):
    cupy = ModuleType("cupy")
    cupy.uploads, cupy.downloads = [], []

    def asarray(value, dtype=None):
        if not isinstance(value, DeviceArray):
            cupy.uploads.append(np.asarray(value).nbytes)
            return DeviceArray(np.array(value, dtype))
        return DeviceArray(np.asarray(value._array, dtype))

    def asnumpy(value):
        cupy.downloads.append(value._array.nbytes)
        return value._array.copy()

    def namespace(module, names, **more):
        return SimpleNamespace(**{name: on_device(getattr(module, name)) for name in names}, **more)

    vars(cupy).update(
        vars(namespace(np, FUNCTIONS)),
        **{name: getattr(np, name) for name in ("float32", "float64", "complex64", "complex128", "result_type")},
        ndarray=DeviceArray,
        asarray=asarray,
        asnumpy=asnumpy,
        fft=namespace(np.fft, ["rfft", "irfft"]),
        linalg=namespace(np.linalg, ["eigh", "inv", "slogdet"], solve=on_device(solve_quietly)),
        lib=SimpleNamespace(stride_tricks=namespace(np.lib.stride_tricks, ["as_strided"])),
        cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=lambda: 1, memGetInfo=lambda: (free_bytes, 0))),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
    )
    return cupy
