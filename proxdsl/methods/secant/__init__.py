"""Proximal gradient with secant steps, finished by Newton steps on the face that it finds."""

from proxdsl.methods.secant.method import SECANT

__all__ = ["SECANT"]
