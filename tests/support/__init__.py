"""Helpers of the scenario tests. tests/conftest.py offers most of them as fixtures."""
