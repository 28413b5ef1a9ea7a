"""Stands in for Triton: its timing helpers' signatures, with a figure that no timer would give."""

from . import testing

__all__ = ["testing"]
