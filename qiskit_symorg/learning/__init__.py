"""Models, optimisers, Lyapunov spectra and chaos quantities."""
