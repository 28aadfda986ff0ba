"""Plain records and checks that every other part shares."""
