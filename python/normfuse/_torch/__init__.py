"""The operators in PyTorch. All of it follows from their descriptions."""
