"""The AOE-MF paper's claims, curves and image surrogate."""
