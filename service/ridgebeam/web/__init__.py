"""What a browser shows: the page, in static/, and the report of a model."""
