"""What the gate `training_data` holds the evaluation against."""
