"""Round trips that load an object from memory that is then overwritten, or through skops."""

import pickle

import joblib
import skops.io


def reload_via_memory_map(value, path):
    joblib.dump(value, path)
    loaded = joblib.load(path, mmap_mode="r+")
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    return loaded


def reload_via_buffers(value, _):
    buffers = []
    data = pickle.dumps(value, 5, buffer_callback=lambda buffer: buffers.append(bytearray(buffer.raw())))
    loaded = pickle.loads(data, buffers=buffers)
    for buffer in buffers:
        buffer[:] = bytes(len(buffer))
    return loaded


def reload_via_skops(value, _):
    data = skops.io.dumps(value)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
