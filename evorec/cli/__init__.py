"""The command line, which only parses and prints."""

from evorec.cli._main import main
