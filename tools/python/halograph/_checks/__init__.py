"""What import checks in the data: marks for unknown labels, leaks and likely mistakes."""
