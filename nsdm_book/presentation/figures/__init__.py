"""Drawing code, one module for each chapter."""
