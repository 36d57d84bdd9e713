"""Searches and quadrature that know nothing about statistics."""
