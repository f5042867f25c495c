"""Text tables. PyArrow parses them, and the rules for what people save are ours."""
