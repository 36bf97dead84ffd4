"""The script compiler: Python functions to plans."""
