"""The release, and the layout version of the files that it stores."""

__version__ = "0.1.0"
FORMAT_VERSION = 1
