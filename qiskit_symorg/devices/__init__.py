"""From a Plan to shots: compiling, local simulation, IBM jobs, noise and calibration twins."""
