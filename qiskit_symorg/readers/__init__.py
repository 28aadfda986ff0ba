"""Users' files: tables, arrays, circuits, values, counts and IBM's results."""
