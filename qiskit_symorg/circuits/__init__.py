"""Trajectories, circuits as generators and angles, the defect and ready-made ansatzes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["ansatzes"])
