"""Reading users' tables and designs, as people and programs save them."""
