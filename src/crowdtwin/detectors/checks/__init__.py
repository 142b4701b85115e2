"""One detector a file. A new file here is found and run with no other change."""

import importlib
import inspect
import pkgutil

from crowdtwin.detectors.detector import Detector


def all_detectors() -> list[type[Detector]]:
    modules = [
        importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")
    ]
    return [
        member
        for module in modules
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, Detector) and member.__module__ == module.__name__
    ]
