"""Multiple and hierarchical kernel learning."""
