"""Random faults of policies and campaigns, and what the gates make of them."""
