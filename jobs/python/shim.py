"""Runs the functions of a user's script for Whorl, one call at a time. interpreter.go describes the messages."""

from __future__ import annotations

import ast
import copy
import faulthandler
import functools
import importlib.machinery
import importlib.util
import json
import math
import mmap
import os
import pickle
import sys
import traceback
from types import ModuleType
from typing import Any

try:
    import numpy as np

    NUMPY_ERROR = ""
except ImportError as error:
    NUMPY_ERROR = f"{sys.executable} cannot import NumPy ({error})"

# A reply's fields and its parts.
Reply = tuple[dict[str, Any], list[bytes]]

JOB_FOLDER = os.path.dirname(os.path.dirname(__file__))

# Up to this size, the integers of a million splits add up within 64 bits.
LARGEST_FLAT_INT = 2**42


class Mistake(Exception):
    """A fault of the script or its surroundings that needs no traceback."""


class NotFlat(Exception):
    """A value holds something other than plain numbers."""


def load(path: str) -> ModuleType:
    if NUMPY_ERROR:
        raise Mistake(f"{NUMPY_ERROR}. Install it on the worker with `{sys.executable} -m pip install numpy`, or choose a Python with --python")
    sys.path[0] = os.getcwd()
    # Pickle finds the script's classes by this name, which no library has.
    loader = importlib.machinery.SourceFileLoader("whorl_script", path)
    script = sys.modules[loader.name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(loader.name, loader))
    script.__file__ = os.path.abspath(os.path.basename(path))  # so that it finds the other files beside itself
    loader.exec_module(script)
    missing = [name for name in ("start", "step", "merge") if not callable(getattr(script, name, None))]
    if missing:
        raise Mistake(f"{os.path.basename(path)} must define start(columns), step(X, state) and merge(state, total), but lacks {missing[0]}")
    return script


@functools.lru_cache(maxsize=256)  # each mapping holds a file open
def blocks(name: str, rows: int, columns: int) -> list[Any]:
    with open(os.path.join(JOB_FOLDER, name), "rb") as file:
        numbers = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    return [numbers[start : start + rows * columns].reshape(columns, -1).T for start in range(0, len(numbers), rows * columns)]


def widened(value: Any) -> Any:
    """Return NumPy's numbers in 64 bits, so that sums neither wrap nor turn into a logical or."""
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf" and value.dtype.itemsize < 8:
        return value.astype(np.float64 if value.dtype.kind == "f" else np.int64)
    return value


def flatten(value: Any, numbers: dict[str, list[bytes]]) -> list[Any]:
    """Append a value's floats to numbers["f"] and its integers to numbers["i"], and return its layout."""
    kind = type(value)
    if kind in (tuple, list):
        return [kind.__name__, [flatten(item, numbers) for item in value]]
    if kind is dict and all(type(key) in (str, int) for key in value):
        return ["dict", [[key, flatten(item, numbers)] for key, item in value.items()]]
    if kind in (float, bool, np.ndarray) or isinstance(value, np.generic) or kind is int and abs(value) < LARGEST_FLAT_INT:
        array = widened(np.asarray(value))
        if array.dtype.kind in numbers and array.dtype.itemsize == 8 and array.dtype.isnative:
            numbers[array.dtype.kind].append(array.tobytes())
            return ["int" if kind in (int, bool) else array.dtype.kind, array.shape]
    raise NotFlat


def unflatten(layout: list[Any], numbers: dict[str, Any]) -> Any:
    """Rebuild a value, taking its numbers from the front of the array for their type."""
    kind, inside = layout
    if kind == "dict":
        return {key: unflatten(item, numbers) for key, item in inside}
    if kind in ("tuple", "list"):
        items = [unflatten(item, numbers) for item in inside]
        return tuple(items) if kind == "tuple" else items
    if kind == "int":  # NumPy's integers would wrap in the script's arithmetic, where Python's do not
        return int(unflatten(["i", inside], numbers))
    size = math.prod(inside)
    array, numbers[kind] = numbers[kind][:size], numbers[kind][size:]
    return array.reshape(inside).copy() if inside else array[0]


@functools.lru_cache(maxsize=16)
def parse_layout(text: str) -> Any:
    return ast.literal_eval(text)


def add(a: Any, b: Any) -> Any:
    """The default combine, for the totals that Whorl could not add by itself."""
    if isinstance(a, dict) and isinstance(b, dict):
        total = copy.copy(a)  # a Counter or a defaultdict keeps its type
        for key, item in b.items():
            total[key] = add(a[key], item) if key in a else item
        return total
    if isinstance(a, (tuple, list)) and isinstance(b, (tuple, list)):
        if len(a) != len(b):
            raise Mistake(f"step returned {len(a)} items for some rows and {len(b)} for others; define combine(a, b) to join them")
        items = map(add, a, b)
        return getattr(a, "_make", type(a))(items)  # a named tuple has _make
    if hasattr(a, "axes") and hasattr(b, "axes") and list(map(set, a.axes)) != list(map(set, b.axes)):
        # pandas would give NaN for every label that only one of them has.
        raise Mistake("step returned pandas objects with different labels in two calls; define combine(a, b), such as a.add(b, fill_value=0)")
    if np.shape(a) != np.shape(b) and np.ndim(a) and np.ndim(b):
        raise Mistake(f"step returned the shape {np.shape(a)} for some rows and {np.shape(b)} for others; define combine(a, b) to join them")
    try:
        return widened(a) + widened(b)
    except TypeError:
        raise Mistake(f"Whorl cannot add a {type(a).__name__} and a {type(b).__name__} from step; define combine(a, b) to join them") from None


def plain(value: Any, fields: dict[str, Any]) -> Any:
    """Return a value in JSON's types."""
    if hasattr(value, "axes") and hasattr(value, "to_dict"):  # a Series or a DataFrame keeps its labels
        if not all(labels.is_unique for labels in value.axes):
            raise Mistake("the result holds a pandas object whose labels repeat; define result(state) to call its reset_index or to_numpy")
        value = value.to_dict()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        if any(isinstance(key, tuple) for key in value):
            raise Mistake("the result has a key that is a tuple, which JSON cannot hold; define result(state) to return a list of the items")
        return {plain(key, fields): plain(item, fields) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return [plain(item, fields) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        fields["NotFinite"] = True
        return None
    if value is None or isinstance(value, (int, float, str)):
        return value
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name), fields) for name in value.__dataclass_fields__}
    raise Mistake(f"the result holds a {type(value).__name__}, which has no JSON form; define result(state) to return numbers, arrays and dicts")


def step(script: ModuleType, request: dict[str, Any], state: bytes) -> Reply:
    def share(X: Any) -> Any:
        # Every call gets a view and a state of its own, so that none can affect the next.
        value = script.step(X.view(), pickle.loads(state))
        if value is None and not hasattr(script, "combine"):
            raise Mistake("step returned None; it must return its rows' share of the total")
        # The next call may use the same arrays again, and the script's combine may change its arguments.
        is_safe = len(matrices) == 1 or X is matrices[-1] and not hasattr(script, "combine")
        return value if is_safe else copy.deepcopy(value)

    matrices = blocks(request["File"], request["Shape"]["BlockRows"], request["Shape"]["Columns"])
    value = functools.reduce(getattr(script, "combine", add), map(share, matrices))
    if not hasattr(script, "combine"):
        numbers: dict[str, list[bytes]] = {"f": [], "i": []}
        try:
            return {"Layout": repr(flatten(value, numbers))}, [b"", b"".join(numbers["f"]), b"".join(numbers["i"])]
        except NotFlat:
            pass
    return {}, [pickle.dumps(value)]


def merge(script: ModuleType, request: dict[str, Any], state: bytes, parts: list[bytes]) -> Reply:
    def total(i: int) -> Any:
        pickled, floats, ints = parts[3 * i : 3 * i + 3]
        if pickled:
            return pickle.loads(pickled)
        return unflatten(parse_layout(request["Layouts"][i]), {"f": np.frombuffer(floats), "i": np.frombuffer(ints, np.int64)})

    new = script.merge(pickle.loads(state), functools.reduce(getattr(script, "combine", add), map(total, range(len(parts) // 3))))
    if new is None:
        raise Mistake("merge returned None; it must return the next state")
    pickled = pickle.dumps(new)
    entries = new.items() if isinstance(new, dict) else ()
    figures = [(str(name), value) for name, value in entries if isinstance(value, float) and math.isfinite(value)]
    done = bool(script.done(pickle.loads(state), new)) if hasattr(script, "done") else None
    return {"Done": done, "Figures": dict(figures[:4])}, [pickled]


def answer(script: ModuleType, request: dict[str, Any], state: bytes, parts: list[bytes]) -> Reply:
    if request["Call"] == "start":
        return {}, [pickle.dumps(script.start(request["Columns"]))]
    if request["Call"] == "step":
        return step(script, request, state)
    if request["Call"] == "merge":
        return merge(script, request, state, parts)
    fields: dict[str, Any] = {}
    result = script.result(pickle.loads(state)) if hasattr(script, "result") else pickle.loads(state)
    return fields, [json.dumps(plain(result, fields)).encode()]


def describe(error: BaseException, path: str) -> str:
    """Return the traceback of the user's code, without the shim's frames and the worker's folders."""
    if isinstance(error, Mistake):
        return str(error)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((__file__, "<frozen")):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if isinstance(error, (ModuleNotFoundError, FileNotFoundError)):
        text += "\nThe script runs in a folder of its own. Put your modules and files there with --file, and install libraries on the worker."
    return "the script raised an exception:\n" + text.replace(os.path.dirname(path) + os.sep, "").replace(os.getcwd() + os.sep, "")


def main(path: str) -> None:
    # Keep the pipes from the script: it reads nothing, and what it prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    script, state = None, b""
    for line in requests:
        request = json.loads(line.decode())
        parts = [requests.read(size) for size in request["Sizes"]]
        if request["NewState"]:
            state = parts.pop(0)
        try:
            script = script or load(path)
            fields, parts = answer(script, request, state, parts)
        except (Exception, SystemExit) as error:
            fields, parts = {"Error": describe(error, path), "Retry": isinstance(error, (MemoryError, OSError))}, []
        header = json.dumps({"Sizes": [len(part) for part in parts], **fields})
        replies.writelines([f"\n{header}\n".encode(), *parts])
        replies.flush()


if __name__ == "__main__":
    main(sys.argv.pop())
