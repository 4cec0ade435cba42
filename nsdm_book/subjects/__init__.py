"""What the book studies: valleys, the flow, streaming PCA, networks and data."""
