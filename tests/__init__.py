"""Tests of the installed package, and the fixtures that the notebooks share with them."""
