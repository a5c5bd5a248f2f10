"""`python -m climbma`, by which job scripts reach the environment that wrote them."""

from climbma.cli import main

if __name__ == "__main__":
    main()
