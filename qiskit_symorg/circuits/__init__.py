"""Trajectories, circuits as generators and angles, the defect and ready-made ansatzes."""
