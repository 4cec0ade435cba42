"""What is measured along a run, and what is read off it."""
