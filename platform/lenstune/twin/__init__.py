"""Fitting the simulator to unlabelled stamps. The fitted mocks are those stamps' twin."""
