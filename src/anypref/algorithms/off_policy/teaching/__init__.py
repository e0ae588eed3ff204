"""Companion teaching (Yang, 2018, section 5.2.1): a teacher in the loop, for a budget of turns."""
