"""Run the command line as `python -m neurosep`."""

from neurosep.cli import main

if __name__ == "__main__":
    main()
