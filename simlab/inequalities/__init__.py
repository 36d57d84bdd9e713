"""The theorems, as pure functions of information quantities."""
