"""What every layer shares: errors, typed parameters, chunked arrays and text parsing."""
