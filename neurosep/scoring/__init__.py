"""How close an estimate is to the true source."""
