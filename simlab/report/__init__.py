"""Tables to figures and a page."""
