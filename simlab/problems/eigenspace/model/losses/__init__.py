"""What is estimated, and how it is scored. Each file here is found without being listed."""
