"""The functions that `anypref` exports and the command line calls."""

from anypref.algorithms.registry import built_in

built_in()  # defines their policy types, which saved agents name
