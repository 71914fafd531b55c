"""The user's own classifier and regressor."""
