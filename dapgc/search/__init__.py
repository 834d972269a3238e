"""Searches: coded rows in, graphs out."""
