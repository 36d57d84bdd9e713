"""Quicker ways to the losses of the plain route. Each says which parts it is valid for."""
