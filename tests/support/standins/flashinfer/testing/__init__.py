"""Stands in for FlashInfer's timing helper."""

from .utils import bench_gpu_time

__all__ = ["bench_gpu_time"]
