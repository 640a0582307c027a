"""The files of evaluation tools: a module for each tool, which turns one file into a `Report`."""
