"""From checked training data to the rounds of a boosted fit, and their record."""
