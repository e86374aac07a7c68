"""Results at a glance, for a terminal or a notebook."""
