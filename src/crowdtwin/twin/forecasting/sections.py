"""Keep several parts' arrays in one section of memory."""

from crowdtwin.detectors.detector import Arrays


def joined(**parts: Arrays) -> Arrays:
    return {f"{name}.{key}": array for name, part in parts.items() for key, array in part.items()}


def section(memory: Arrays, name: str) -> Arrays:
    return {
        key.removeprefix(f"{name}."): array for key, array in memory.items() if key.startswith(f"{name}.")
    }
