"""An experiment's claim, checked on its tables, and the few models that only experiments use."""
