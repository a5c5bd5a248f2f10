"""From files to a tidy ensemble. Knows no statistics."""
