"""Imports of optional packages."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that says how to install its `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from the '{extra}' extra. "
            f'In the stcv checkout, run: pip install ".[{extra}]"'
        ) from error
