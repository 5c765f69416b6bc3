"""The options that every interface takes, and the answers that it gives."""
