"""Non-negative matrix factorisation, with the contrastive term."""
