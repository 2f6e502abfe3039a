"""Tests that need a whole machine of their own, and the QEMU guest that they run in."""
