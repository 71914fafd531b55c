"""What every layer shares: errors, typed parameters, chunked arrays, text parsing and workers."""
