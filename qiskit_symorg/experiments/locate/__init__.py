"""Find where a device breaks the symmetry, and a layout that avoids it."""
