"""What the model card says about a fit."""
