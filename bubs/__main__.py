"""`python -m bubs`."""

from bubs.cli.main import main

main(prog_name="bubs")
