"""Momentum SGD for streaming PCA: streams of samples, an ensemble simulator and closed forms."""

from nsdm_book.subjects.pca.simulation import heavy_ball, simulate
from nsdm_book.subjects.pca.streams import CovarianceStream, DataStream, Stream

__all__ = ["CovarianceStream", "DataStream", "Stream", "heavy_ball", "simulate"]
