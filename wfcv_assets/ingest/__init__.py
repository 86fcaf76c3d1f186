"""Vendor files to one series of bars: tables, stamps, contracts and rolls."""
