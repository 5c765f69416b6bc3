"""From a table to training rows: roles, labels, splits and passes."""
