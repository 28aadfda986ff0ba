"""Tables, plots and HTML pages, made from plain records."""
