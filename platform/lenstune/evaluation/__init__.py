"""Test-set figures and plots."""
