"""The requests of the test vectors. Each family targets one fault, and the server computes the replies."""

from ..vectors import ConformanceVector
from .nearest import generate_nearest_vectors
from .optional import generate_optional_vectors
from .scaling import generate_scaling_vectors


def generate_vectors() -> list[ConformanceVector]:
    return [*generate_scaling_vectors(), *generate_nearest_vectors(), *generate_optional_vectors()]
