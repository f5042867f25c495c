"""Tables. Libraries parse them, and the rules for which rows are data are ours."""
