"""The problem protocol, random streams, risks with their errors, and verdicts."""
