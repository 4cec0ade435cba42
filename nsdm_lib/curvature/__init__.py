"""The Hessian, and its largest curvature over a unit ball."""
