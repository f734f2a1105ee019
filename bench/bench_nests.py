"""Verdicts and self-parallelism on 5,000 generated loop nests, against brute force."""

from tests.nests.command import main

if __name__ == "__main__":
    main()
