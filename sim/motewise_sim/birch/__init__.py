"""BIRCH for tables of floats: the motes' own tree with wide words, behind a grid that adapts."""

from motewise_sim.birch.estimator import Birch

__all__ = ["Birch"]
