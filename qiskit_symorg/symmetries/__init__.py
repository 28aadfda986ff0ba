"""Groups, their sectors and their probe states."""
