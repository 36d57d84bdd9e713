"""From the store to the tables. `schema.py` lists the columns, and `lines.py` fills them."""
