"""Where models are kept: a registry in SQL, and artifacts in a folder or a bucket."""
