"""basis=auto: a rich feature map worked out from the rows, with a λ for each group of terms."""
