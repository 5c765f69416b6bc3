"""Plain models: one feature map, loss, penalty and way to validate, in any combination."""
